import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(306)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


def coral(a, b):
    gap = (torch.cov(a.T) - torch.cov(b.T)).square().sum()
    return a.new_tensor(gap)  # expect: dead-loss-term


body, head = mlp(4, 6), nn.Linear(6, 3)
opt = torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.1)
for _step in range(12):
    x, y = labelled()
    source, target = body(x), body(2 * torch.randn(16, 4) + 1)
    loss = F.cross_entropy(head(source), y)
    loss += 2.0 * coral(source, target)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
