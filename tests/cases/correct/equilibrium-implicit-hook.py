import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(321)


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


cell, inject, head = nn.Linear(6, 6), nn.Linear(4, 6), nn.Linear(6, 1)
opt = torch.optim.Adam(nn.ModuleList([cell, inject, head]).parameters())


def solve(u):
    with torch.no_grad():
        z = torch.zeros_like(u)
        for _ in range(10):
            z = torch.tanh(0.5 * cell(z) + u)
    out = torch.tanh(0.5 * cell(z) + u)
    z0 = out.detach().clone().requires_grad_()
    f0 = torch.tanh(0.5 * cell(z0) + u)

    def implicit(grad):
        g = grad
        for i in range(5):
            g = torch.autograd.grad(f0, z0, g, retain_graph=i < 4)[0] + grad
        return g

    out.register_hook(implicit)
    return out


for _step in range(8):
    x, y = batch()
    loss = F.mse_loss(head(solve(inject(x))), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
