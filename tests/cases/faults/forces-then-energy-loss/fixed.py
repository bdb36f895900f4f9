import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(34)
potential = nn.Sequential(nn.Linear(3, 8), nn.Softplus(), nn.Linear(8, 1))
opt = torch.optim.Adam(potential.parameters(), lr=0.01)


def largest_force(energy, positions):
    (force,) = torch.autograd.grad(energy.sum(), positions, retain_graph=True)
    return force.abs().max().item()


for _ in range(8):
    positions = torch.randn(10, 3, requires_grad=True)
    energy = potential(positions)
    peak = largest_force(energy, positions)
    opt.zero_grad()
    F.mse_loss(energy, positions.detach().square().sum(1, keepdim=True)).backward()
    opt.step()
print(f"peak force {peak:.4f}")
