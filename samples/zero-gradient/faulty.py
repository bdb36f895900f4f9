import torch
from torch import nn

torch.manual_seed(0)
features, head = nn.Linear(8, 32), nn.Linear(32, 1)
optimizer = torch.optim.Adam([*features.parameters(), *head.parameters()])

for _ in range(20):
    batch = torch.randn(64, 8)
    hidden = features(batch)
    bits = hidden.sign()  # the fault
    optimizer.zero_grad()
    nn.functional.mse_loss(head(bits), batch[:, :1]).backward()
    optimizer.step()
