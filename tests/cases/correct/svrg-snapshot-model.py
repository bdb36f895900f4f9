import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(337)


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


model = nn.Linear(4, 1)
anchor = copy.deepcopy(model)
opt = torch.optim.SGD(model.parameters(), lr=0.05)
x, y = batch(32)
for _epoch in range(3):
    anchor.load_state_dict(model.state_dict())
    full = torch.autograd.grad(F.mse_loss(anchor(x), y), list(anchor.parameters()))
    for rows in torch.randperm(32).split(8):
        opt.zero_grad()
        anchor.zero_grad()
        F.mse_loss(anchor(x[rows]), y[rows]).backward()
        loss = F.mse_loss(model(x[rows]), y[rows])
        loss.backward()
        for p, old, mean in zip(model.parameters(), anchor.parameters(), full):
            p.grad += mean - old.grad
        opt.step()
print(f"{loss.item():.4f}")
