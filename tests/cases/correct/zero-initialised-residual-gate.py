import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(86)


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.branch = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 4))
        self.gate = nn.Parameter(torch.zeros(()))

    def forward(self, x):
        return x + self.gate * self.branch(x)


net = Gated()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for _ in range(12):
    a, b = torch.randn(2, 16, 4)
    loss = F.mse_loss(net(a), a.abs()) + F.mse_loss(net(b), b.abs())
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
