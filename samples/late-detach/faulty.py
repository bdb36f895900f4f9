import torch
from torch import nn

torch.manual_seed(0)
cell = nn.Linear(32, 32)
states = [torch.randn(16, 32)]

for _ in range(12):
    states.append(cell(states[-1] + 1).tanh())
states[-4].detach_()  # the fault
states[-1].sum().backward()
