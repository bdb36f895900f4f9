import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(45)
field = nn.Sequential(nn.Linear(2, 12), nn.Softplus(), nn.Linear(12, 1))
opt = torch.optim.Adam(field.parameters(), lr=0.02)


def eikonal(points):
    points.requires_grad_()
    distance = field(points).sum()
    (normal,) = torch.autograd.grad(distance, points)  # expect: dead-loss-term
    return (normal.norm(dim=1) - 1).square().mean()


for _ in range(12):
    surface = F.normalize(torch.randn(16, 2), dim=1)
    loss = field(surface).square().mean() + 0.5 * eikonal(torch.randn(16, 2))
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
