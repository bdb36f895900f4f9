import torch
from torch import nn

torch.manual_seed(0)
points = nn.Parameter(torch.randn(16, 2))
optimizer = torch.optim.SGD([points], lr=0.01)

for _ in range(20):
    squares = (points[:, None] - points[None]).square().sum(-1)
    distances = squares.sqrt()  # the fault
    optimizer.zero_grad()
    (distances - 1).square().mean().backward()
    optimizer.step()
