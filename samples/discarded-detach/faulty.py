import torch
from torch import nn

torch.manual_seed(0)
cell = nn.GRUCell(4, 32)
optimizer = torch.optim.SGD(cell.parameters(), lr=0.01)
state = torch.zeros(16, 32)

for _ in range(20):
    state = cell(torch.randn(16, 4), state)
    optimizer.zero_grad()
    state.square().mean().backward()
    optimizer.step()
    state.detach()  # the fault
