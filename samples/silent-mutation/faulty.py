import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(8, 8), nn.Tanh())
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

for _ in range(20):
    output = model(torch.randn(64, 8))
    output.data *= 0.5  # the fault
    optimizer.zero_grad()
    output.square().mean().backward()
    optimizer.step()
