import torch
from torch import nn

torch.manual_seed(0)
model = nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

for _ in range(20):
    model(torch.randn(64, 8)).square().mean().backward()
    optimizer.step()  # the fault
