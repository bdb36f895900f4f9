import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(310)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


meta = mlp(4, 1)
meta_opt = torch.optim.Adam(meta.parameters())
for _task in range(6):
    learner, scale = copy.deepcopy(meta), torch.rand(()) + 0.5
    opt = torch.optim.SGD(learner.parameters(), lr=0.05)
    for _step in range(4):
        x, y = batch()
        loss = F.mse_loss(learner(x), scale * y)
        opt.zero_grad()
        loss.backward()
        opt.step()
    for slow, fast in zip(meta.parameters(), learner.parameters()):
        slow.grad = slow.data - fast.data
    meta_opt.step()
    meta_opt.zero_grad()
print(f"{loss.item():.4f}")
