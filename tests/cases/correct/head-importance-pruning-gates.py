import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(11)
net = nn.ModuleList([nn.Linear(6, 12), nn.Linear(12, 2)])
gates = torch.ones(12, requires_grad=True)
opt = torch.optim.Adam(net.parameters(), lr=0.01)
for step in range(1, 1801):
    x = torch.randn(16, 6)
    opt.zero_grad()
    F.cross_entropy(net[1](net[0](x).relu() * gates), x[:, :2].argmax(1)).backward()
    opt.step()
    if step % 300 == 0:
        with torch.no_grad():
            gates[gates.grad.abs().masked_fill(gates == 0, float("inf")).argmin()] = 0
        gates.grad = None
