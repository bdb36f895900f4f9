import torch
from torch import nn

torch.manual_seed(68)
energy = nn.Sequential(nn.Linear(2, 12), nn.SiLU(), nn.Linear(12, 1, bias=False))
opt = torch.optim.Adam(energy.parameters(), lr=0.01)


def refine(x):
    for _ in range(3):
        x = x.detach().requires_grad_()
        (slope,) = torch.autograd.grad(energy(x).sum(), x)
        x = x.detach() - 0.1 * slope + 0.05 * torch.randn_like(slope)
    return x


chains = torch.randn(16, 2)
for _ in range(8):
    chains = refine(chains)
    loss = energy(0.3 * torch.randn(16, 2) + 1).mean() - energy(chains).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
