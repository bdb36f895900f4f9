import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(8, 8), nn.Sigmoid())
batch = torch.randn(64, 8)

output = model(batch)
output = output + batch
output.square().mean().backward()
