import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(8, 256), nn.ReLU(), nn.Linear(256, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
held_out = torch.randn(1024, 8)

for _ in range(20):
    optimizer.zero_grad()
    model(torch.randn(64, 8)).square().mean().backward()
    optimizer.step()
    with torch.no_grad():
        score = model(held_out).square().mean().item()
