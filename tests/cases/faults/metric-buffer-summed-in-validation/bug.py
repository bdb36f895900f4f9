import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)


class SquaredError(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(()))

    def forward(self, pred, target):
        self.total += (pred - target).square().sum()  # expect: retained-graph|wasted-graph


net = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 8))
opt = torch.optim.Adam(net.parameters())
for _epoch in range(3):
    for x in torch.randn(20, 16, 8):
        opt.zero_grad()
        F.mse_loss(net(x), x).backward()
        opt.step()
    metric = SquaredError()
    for x in torch.randn(50, 16, 8):
        metric(net(x), x)  # expect: retained-graph|wasted-graph
    print(metric.total.item())
