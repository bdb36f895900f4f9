import dataclasses

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(53)


@dataclasses.dataclass
class Run:
    net: nn.Module
    opt: torch.optim.Optimizer

    def __call__(self, x):
        self.opt.zero_grad  # expect: stale-gradient
        loss = F.mse_loss(self.net(x), x)
        loss.backward()
        self.opt.step()  # expect: stale-gradient
        return loss.item()


net = nn.Sequential(nn.Linear(5, 3), nn.Linear(3, 5))
run = Run(net, torch.optim.Adam(net.parameters(), lr=0.02))
print(f"{list(map(run, torch.randn(12, 16, 5)))[-1]:.4f}")
