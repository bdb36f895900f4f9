import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(322)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


class Flow(torch.autograd.Function):
    @staticmethod
    def forward(ctx, z, *params):
        for _ in range(5):
            z = z + 0.1 * field(z)
        ctx.save_for_backward(z)
        return z

    @staticmethod
    def backward(ctx, adjoint):
        (z,), params = ctx.saved_tensors, list(field.parameters())
        totals = [torch.zeros_like(p) for p in params]
        for _ in range(5):
            with torch.enable_grad():
                z = z.detach().requires_grad_()
                dz = field(z)
                da, *dp = torch.autograd.grad(dz, [z, *params], adjoint)
            z, adjoint = z - 0.1 * dz, adjoint + 0.1 * da
            totals = [t + 0.1 * g for t, g in zip(totals, dp)]
        return adjoint, *totals


field = mlp(4, 4)
opt = torch.optim.Adam(field.parameters())
for _step in range(8):
    x = torch.randn(16, 4)
    loss = F.mse_loss(Flow.apply(x, *field.parameters()), 0.5 * x)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
