import dataclasses

import torch
import torch.nn as nn

torch.manual_seed(3)


@dataclasses.dataclass(slots=True, frozen=True)
class Record:
    step: int
    gap: float
    penalty: float


critic = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 1, bias=False))
opt, log = torch.optim.Adam(critic.parameters()), []
for step in range(120):
    real, fake = torch.randn(16, 4) + 1, torch.randn(16, 4)
    gap = critic(fake).mean() - critic(real).mean()
    penalty = torch.zeros(())
    if step % 4 == 0:
        real.requires_grad_()
        (slope,) = torch.autograd.grad(critic(real).sum(), real, create_graph=True)
        penalty = slope.square().sum(1).mean()
    opt.zero_grad()
    (gap + 10 * penalty).backward()
    opt.step()
    log.append(Record(step, gap.item(), penalty))  # expect: retained-graph
