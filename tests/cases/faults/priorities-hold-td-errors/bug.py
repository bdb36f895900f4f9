import dataclasses

import torch
from torch import nn

torch.manual_seed(85)


@dataclasses.dataclass
class Transition:
    obs: torch.Tensor
    reward: float
    priority: object = 1.0


q = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 1))
opt = torch.optim.Adam(q.parameters(), lr=0.01)
memory = [Transition(torch.randn(4), k % 3 - 1.0) for k in range(40)]
for item in memory:
    error = (q(item.obs) - item.reward).squeeze()
    opt.zero_grad()
    error.square().backward()
    opt.step()
    item.priority = error.abs()  # expect: retained-graph
print("graphs held:", sum(getattr(t.priority, "grad_fn", None) is not None for t in memory))
