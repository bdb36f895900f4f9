import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(21)


def accuracy(net, x, y):
    with torch.set_grad_enabled(False):
        return (net(x).argmax(1) == y).float().mean().item()


x = torch.randn(48, 4)
y = (x[:, 1] > 0).long()
net = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))
opt = torch.optim.SGD(net.parameters(), lr=0.2)
for epoch in range(3):
    for xb, yb in zip(x[:32].split(8), y[:32].split(8)):
        opt.zero_grad()
        F.cross_entropy(net(xb), yb).backward()
        opt.step()
    print(epoch, accuracy(net, x[32:], y[32:]))
