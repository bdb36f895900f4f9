import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(76)


def reptile_round(net, slope):
    start = [p.data for p in net.parameters()]  # expect: aliased-snapshot
    inner = torch.optim.SGD(net.parameters(), lr=0.05)
    for _ in range(3):
        x = torch.randn(10, 1)
        inner.zero_grad()
        F.mse_loss(net(x), slope * x).backward()
        inner.step()
    with torch.no_grad():
        for p, old in zip(net.parameters(), start):
            p.copy_(old + 0.2 * (p - old))


net = nn.Sequential(nn.Linear(1, 6), nn.Tanh(), nn.Linear(6, 1))
for slope in (1.0, -0.5, 2.0, 1.5, 0.3):
    reptile_round(net, slope)
print(f"{net[2].weight.detach().norm():.4f}")
