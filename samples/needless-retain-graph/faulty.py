import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(8, 256), nn.ReLU(), nn.Linear(256, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

for _ in range(20):
    loss = model(torch.randn(64, 8)).square().mean()
    optimizer.zero_grad()
    loss.backward(retain_graph=True)  # the fault
    optimizer.step()
