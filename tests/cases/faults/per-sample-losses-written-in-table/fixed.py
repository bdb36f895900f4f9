import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(75)


class Curriculum:
    def __init__(self, size):
        self.difficulty = torch.zeros(size)

    def record(self, index, losses):
        self.difficulty[index] = losses.detach()


x, y = torch.randn(240, 5), torch.randint(3, (240,))
net = nn.Sequential(nn.Linear(5, 16), nn.ReLU(), nn.Linear(16, 3))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
plan = Curriculum(240)
for index in torch.arange(240).split(8):
    losses = F.cross_entropy(net(x[index]), y[index], reduction="none")
    opt.zero_grad()
    losses.mean().backward()
    opt.step()
    plan.record(index, losses)
print("hardest", plan.difficulty.argmax().item(), plan.difficulty.requires_grad)
