import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(314)


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


class Observed(nn.Linear):
    peak = torch.zeros(())

    def forward(self, x):
        out = super().forward(x)
        self.peak = torch.maximum(self.peak, out.abs().max())  # expect: retained-graph
        return out


model = nn.Sequential(Observed(4, 32), nn.ReLU(), nn.Linear(32, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for _step in range(60):
    x, y = batch()
    opt.zero_grad()
    F.mse_loss(model(x), y).backward()
    opt.step()
print(f"int8 scale {model[0].peak.item() / 127:.5f}")
