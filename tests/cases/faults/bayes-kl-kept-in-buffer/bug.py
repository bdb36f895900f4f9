import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(305)


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


class BayesLinear(nn.Module):
    def __init__(self):
        super().__init__()
        self.mu = nn.Parameter(torch.randn(1, 4))
        self.rho = nn.Parameter(torch.full((1, 4), -2.0))
        self.register_buffer("kl", torch.zeros(()))

    def forward(self, x):
        sigma = F.softplus(self.rho)
        kl = (0.5 * (sigma**2 + self.mu**2 - 1) - sigma.log()).sum()
        self.kl.data = kl  # expect: dead-loss-term
        return F.linear(x, self.mu + sigma * torch.randn_like(sigma))


layer = BayesLinear()
opt = torch.optim.Adam(layer.parameters(), lr=5e-2)
for _step in range(15):
    x, y = batch()
    fit = F.mse_loss(layer(x), y)
    loss = fit + 0.1 * layer.kl
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
