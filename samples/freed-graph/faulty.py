import torch
from torch import nn

torch.manual_seed(0)
trunk = nn.Sequential(nn.Linear(8, 32), nn.Tanh())
depth, edges = nn.Linear(32, 1), nn.Linear(32, 1)

shared = trunk(torch.randn(64, 8))
depth_loss, edge_loss = depth(shared).square().mean(), edges(shared).abs().mean()
depth_loss.backward()  # the fault
edge_loss.backward()
