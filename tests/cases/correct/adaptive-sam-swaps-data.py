import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(307)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


model = mlp(4, 3)
opt = torch.optim.Adam(model.parameters())
for _step in range(12):
    x, y = labelled()
    F.cross_entropy(model(x), y).backward()
    kept = {p: p.data.clone() for p in model.parameters()}
    with torch.no_grad():
        norm = torch.stack([(p.abs() * p.grad).norm() for p in kept]).norm()
        for p in kept:
            p.add_(0.5 * p**2 * p.grad / norm)
    opt.zero_grad()
    loss = F.cross_entropy(model(x), y)
    loss.backward()
    for p, value in kept.items():
        p.data = value
    opt.step()
    opt.zero_grad()
print(f"{loss.item():.4f}")
