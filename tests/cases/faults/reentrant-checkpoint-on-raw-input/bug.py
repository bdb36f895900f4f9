import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(300)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


stem, head = mlp(4, 8), nn.Linear(8, 3)
opt = torch.optim.AdamW([*stem.parameters(), *head.parameters()], lr=1e-2)
for _step in range(12):
    x, y = labelled()
    h = checkpoint(stem, x, use_reentrant=True)  # expect: detached-branch
    loss = F.cross_entropy(head(h), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}", stem[0].weight.grad is None)
