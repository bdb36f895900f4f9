import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(341)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


nets = [mlp(4, 3), mlp(4, 3)]
opts = [torch.optim.Adam(net.parameters()) for net in nets]
for _step in range(15):
    x, y = labelled()
    y[:3] = torch.randint(3, (3,))
    each = [F.cross_entropy(net(x), y, reduction="none") for net in nets]
    trusted = [np.argsort(e.data.numpy())[:12] for e in each]
    for opt, own, rows in zip(opts, each, reversed(trusted)):
        loss = own[rows].mean()
        opt.zero_grad()
        loss.backward()
        opt.step()
print(f"{loss.item():.4f}")
