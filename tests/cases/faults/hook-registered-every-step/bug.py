import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)
net = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 8))
opt = torch.optim.Adam(net.parameters())


def step(x):
    ratio = {}
    hidden = net[:2](x)
    weight = net[0].weight
    weight.register_hook(lambda g: ratio.update(value=float(g.norm() / hidden.data.norm())))  # expect: retained-graph
    opt.zero_grad()
    F.mse_loss(net[2](hidden), x).backward()
    opt.step()
    return ratio["value"]


print([step(x) for x in torch.randn(50, 16, 8)][-1])
