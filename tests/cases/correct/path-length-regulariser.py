import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(329)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


mapping, synthesis = mlp(4, 4), mlp(4, 4)
opt = torch.optim.Adam([*mapping.parameters(), *synthesis.parameters()])
mean_length = torch.zeros(())
for step in range(16):
    z = torch.randn(16, 4)
    w = mapping(z)
    image = synthesis(w)
    loss = F.mse_loss(image, z.sin())
    if step % 4 == 0:
        (grad,) = torch.autograd.grad(image, w, torch.randn(16, 4), create_graph=True)
        lengths = grad.norm(dim=1)
        mean = mean_length.lerp(lengths.mean(), 0.1)
        mean_length.copy_(mean.detach())
        loss = loss + 2 * (lengths - mean).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
