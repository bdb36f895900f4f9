import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(13)
X = torch.randn(128, 4)
Y = torch.sin(X @ torch.randn(4, 1))


def batch(n=16):
    i = torch.randint(len(X), (n,))
    return X[i], Y[i]


net = nn.Sequential(nn.Linear(4, 12), nn.Tanh(), nn.Linear(12, 1))
offset = torch.zeros(4, requires_grad=True)
opt = torch.optim.SGD(net.parameters(), 0.05)
for t in range(1, 1001):
    x, y = batch()
    opt.zero_grad()
    F.mse_loss(net(x + offset), y).backward()
    opt.step()
    if t % 100 == 0:
        offset = (offset - 0.01 * offset.grad).detach().requires_grad_()
