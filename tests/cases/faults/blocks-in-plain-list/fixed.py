import functools

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(5)


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(nn.Linear(4, 4) for _ in range(2))
        self.last = nn.Linear(4, 1)

    def forward(self, x):
        return self.last(functools.reduce(lambda h, f: h + f(h).tanh(), self.blocks, x))


net = Stack()
opt = torch.optim.Adam(net.parameters(), lr=0.02)
before = net.blocks[0].weight.detach().clone()
for _ in range(12):
    x = torch.randn(16, 4)
    opt.zero_grad()
    F.mse_loss(net(x), x[:, :1].sin()).backward()
    opt.step()
print("blocks moved:", not torch.equal(before, net.blocks[0].weight))
