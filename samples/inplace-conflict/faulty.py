import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(8, 8), nn.Sigmoid())
batch = torch.randn(64, 8)

output = model(batch)
output += batch  # the fault
output.square().mean().backward()
