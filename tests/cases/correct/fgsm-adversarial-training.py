import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(26)


def attack(net, x, y):
    probe = x.clone().requires_grad_()
    F.cross_entropy(net(probe), y).backward()
    return (probe + 0.1 * probe.grad.sign()).detach()


net = nn.Sequential(nn.Linear(5, 12), nn.ReLU(), nn.Linear(12, 2))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for _ in range(10):
    x = torch.randn(16, 5)
    y = (x[:, 0] > 0).long()
    hard = attack(net, x, y)
    opt.zero_grad()
    loss = F.cross_entropy(net(x), y) + F.cross_entropy(net(hard), y)
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
