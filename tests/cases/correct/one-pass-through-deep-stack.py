import torch
import torch.nn as nn

torch.manual_seed(3)
blocks = nn.ModuleList(nn.Sequential(nn.Linear(8, 8), nn.GELU()) for _ in range(48))
x, states = torch.randn(4, 8), []
for block in blocks:
    x = x + block(x)
    states.append(x)
print([tuple(s.shape) for s in states][-1])
