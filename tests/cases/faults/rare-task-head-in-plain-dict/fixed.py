import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Multi(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk, self.main = nn.Linear(6, 6), nn.Linear(6, 1)
        self.extra = nn.ModuleDict({"depth": nn.Linear(6, 1)})

    def forward(self, x, task):
        return (self.main if task == "main" else self.extra[task])(self.trunk(x))


m = Multi()
opt = torch.optim.SGD(m.parameters(), 0.01)
for step in range(1200):
    x = torch.randn(8, 6)
    opt.zero_grad()
    F.mse_loss(m(x, "depth" if step % 53 == 52 else "main"), x[:, :1]).backward()
    opt.step()
