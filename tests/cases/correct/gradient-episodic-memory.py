import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(336)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


model = mlp(4, 3)
params = list(model.parameters())
opt = torch.optim.SGD(params, lr=0.1)
old_x, old_y = labelled()
for _step in range(15):
    opt.zero_grad()
    F.cross_entropy(model(old_x), old_y).backward()
    reference = torch.cat([p.grad.flatten() for p in params])
    opt.zero_grad()
    x, y = labelled()
    loss = F.cross_entropy(model(x), (y + 1) % 3)
    loss.backward()
    grad = torch.cat([p.grad.flatten() for p in params])
    if grad @ reference < 0:
        grad -= (grad @ reference) / (reference @ reference) * reference
        for p, piece in zip(params, grad.split([p.numel() for p in params])):
            p.grad.copy_(piece.view_as(p))
    opt.step()
print(f"{loss.item():.4f}")
