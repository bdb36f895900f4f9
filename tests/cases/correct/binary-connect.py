import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(318)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


model = mlp(4, 3)
opt = torch.optim.Adam(model.parameters())
binary = [model[0].weight, model[2].weight]
for _step in range(15):
    x, y = labelled()
    real = [w.data.clone() for w in binary]
    for w in binary:
        w.data.copy_(w.data.sign() * w.data.abs().mean())
    loss = F.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    for w, value in zip(binary, real):
        w.data.copy_(value)
    opt.step()
    for w in binary:
        w.data.clamp_(-1, 1)
print(f"{loss.item():.4f}")
