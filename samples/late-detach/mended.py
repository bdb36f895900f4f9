import torch
from torch import nn

torch.manual_seed(0)
cell = nn.Linear(32, 32)
states = [torch.randn(16, 32)]

for moment in range(12):
    previous = states[-1].detach() if moment == 9 else states[-1]
    states.append(cell(previous + 1).tanh())
states[-1].sum().backward()
