import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(15)
trunk = nn.Sequential(nn.Linear(4, 8), nn.Tanh())
heads = nn.ModuleDict({name: nn.Linear(8, 1) for name in ("age", "height", "mass")})
opt = torch.optim.Adam([*trunk.parameters(), *heads.parameters()], lr=0.02)


def train_on(name, column, steps):
    for x in torch.randn(steps, 12, 4):
        loss = F.mse_loss(heads[name](trunk(x)).squeeze(1), x[:, column])
        opt.zero_grad()
        loss.backward()
        opt.step()
    return round(loss.item(), 4)


print([train_on(name, column, 12) for column, name in enumerate(heads)])
