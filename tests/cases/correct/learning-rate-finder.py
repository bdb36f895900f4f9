import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(331)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


def train_step():
    x, y = batch()
    loss = F.mse_loss(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
    return loss.item()


model = mlp(4, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
saved = copy.deepcopy((model.state_dict(), opt.state_dict()))
curve = {}
for lr in torch.logspace(-8, 0, 17).tolist():
    opt.param_groups[0]["lr"] = lr
    curve[lr] = train_step()
model.load_state_dict(saved[0])
opt.load_state_dict(saved[1])
opt.param_groups[0]["lr"] = min(curve, key=curve.get) / 10
print(f"{[train_step() for _ in range(15)][-1]:.4f}")
