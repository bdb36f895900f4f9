import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(91)
pending = []


def train_step(net, opt, number):
    x = torch.randn(32, 6)
    loss = F.smooth_l1_loss(net(x), x.flip(1))
    opt.zero_grad()
    loss.backward()
    opt.step()
    pending.append(lambda: f"step {number}: {loss.item():.4f}")  # expect: retained-graph


net = nn.Sequential(nn.Linear(6, 24), nn.GELU(), nn.Linear(24, 6))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for number in range(30):
    train_step(net, opt, number)
print([line() for line in pending][-1])
