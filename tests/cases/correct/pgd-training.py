import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(312)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


model = mlp(4, 3)
opt = torch.optim.Adam(model.parameters())
for _step in range(8):
    x, y = labelled()
    delta = torch.empty_like(x).uniform_(-0.1, 0.1).requires_grad_()
    for _k in range(3):
        F.cross_entropy(model(x + delta), y).backward()
        delta.data = (delta + 0.04 * delta.grad.sign()).clamp(-0.1, 0.1).detach()
        delta.grad.zero_()
    loss = F.cross_entropy(model(x + delta.detach()), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
