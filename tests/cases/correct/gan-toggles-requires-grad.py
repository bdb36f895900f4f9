import contextlib

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(49)


@contextlib.contextmanager
def frozen(module):
    module.requires_grad_(False)
    yield
    module.requires_grad_(True)


gen = nn.Linear(2, 2)
disc = nn.Sequential(nn.utils.spectral_norm(nn.Linear(2, 8)), nn.LeakyReLU(0.2, True), nn.Linear(8, 1))
g_opt, d_opt = (torch.optim.Adam(m.parameters(), lr=0.01) for m in (gen, disc))
for _ in range(8):
    for _ in range(2):
        with frozen(gen):
            both = torch.cat([torch.randn(12, 2) + 1, gen(torch.randn(12, 2))])
            real, fake = disc(both).split(12)
            d_opt.zero_grad()
            (F.softplus(-real) + F.softplus(fake)).mean().backward()
            d_opt.step()
    with frozen(disc):
        g_opt.zero_grad()
        F.softplus(-disc(gen(torch.randn(12, 2)))).mean().backward()
        g_opt.step()
print(f"{gen.bias.detach().sum():.4f}")
