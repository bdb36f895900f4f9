import torch
from torch import nn

torch.manual_seed(0)
body, head = nn.Linear(8, 32), nn.Linear(32, 1)
optimizer = torch.optim.Adam([*body.parameters(), *head.parameters()])

for _ in range(20):
    batch = torch.randn(64, 8)
    optimizer.zero_grad()
    nn.functional.mse_loss(head(body(batch).relu()), batch[:, :1]).backward()
    optimizer.step()
