import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

for _ in range(20):
    batch = torch.randn(64, 8)
    error = nn.functional.mse_loss(model(batch), batch[:, :1])
    penalty = torch.stack([p.norm() for p in model.parameters()]).sum()
    optimizer.zero_grad()
    (error + 0.01 * penalty).backward()
    optimizer.step()
