import itertools

import torch
from torch import nn

torch.manual_seed(85)


def build():
    mean = nn.Linear(3, 2)
    log_std = nn.Parameter(torch.zeros(2))

    def policy(obs):
        return torch.distributions.Normal(mean(obs), log_std.exp())

    return policy, torch.optim.Adam(itertools.chain(mean.parameters(), [log_std]), lr=0.03)


policy, opt = build()
for _ in range(15):
    obs = torch.randn(16, 3)
    loss = -policy(obs).log_prob(0.5 * obs[:, :2]).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
