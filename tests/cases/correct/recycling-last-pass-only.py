import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(340)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


embed, trunk, head = nn.Linear(4, 6), mlp(6, 6), nn.Linear(6, 1)
opt = torch.optim.Adam(nn.ModuleList([embed, trunk, head]).parameters())
for step in range(15):
    x, y = batch()
    base, previous, cycles = embed(x), torch.zeros(16, 6), 1 + step % 3
    for cycle in range(cycles):
        with torch.set_grad_enabled(cycle == cycles - 1):
            previous = trunk(base + previous.detach())
    loss = F.mse_loss(head(previous), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
