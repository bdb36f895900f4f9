import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(33)
X = torch.randn(128, 4)
Y = torch.sin(X @ torch.randn(4, 1))


def batch(n=16):
    i = torch.randint(len(X), (n,))
    return X[i], Y[i]


net = nn.Sequential(nn.Linear(4, 12), nn.Tanh(), nn.Linear(12, 1))
opts = {p: torch.optim.Adam([p], 0.01) for p in net.parameters()}


def apply(p):
    if t % 20 == 19:
        opts[p].step()
        opts[p].zero_grad()


for p in opts:
    p.register_post_accumulate_grad_hook(apply)
for t in range(1000):  # noqa: B007 - the hook reads it
    x, y = batch()
    F.mse_loss(net(x), y).backward()
