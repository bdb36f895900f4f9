import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(332)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


def gradient_norm(loss, weight):
    (grad,) = torch.autograd.grad(loss, weight, retain_graph=True)
    return grad.norm()


decoder = mlp(4, 1)
opt = torch.optim.Adam(decoder.parameters(), lr=1e-2)
for _step in range(10):
    x, y = batch()
    out = decoder(x)
    recon, smooth = F.mse_loss(out, y), out.square().mean()
    weight = (0.1 * gradient_norm(recon, decoder[2].weight)).clamp(max=1.0)
    opt.zero_grad()
    (recon + weight * smooth).backward()
    opt.step()
print(f"{recon.item():.4f}")
