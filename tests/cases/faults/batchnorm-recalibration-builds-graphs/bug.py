import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(334)


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


model = nn.Sequential(nn.Linear(4, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for _epoch in range(4):
    for _step in range(5):
        x, y = batch()
        opt.zero_grad()
        F.mse_loss(model(x), y).backward()
        opt.step()
    model[1].reset_running_stats()
    for _step in range(8):
        x, _ = batch(128)
        model(x)  # expect: wasted-graph
print(f"{model[1].running_var.mean().item():.4f}")
