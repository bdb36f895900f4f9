import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(9)
X = torch.randn(128, 4)
Y = torch.sin(X @ torch.randn(4, 1))


def batch(n=16):
    i = torch.randint(len(X), (n,))
    return X[i], Y[i]


net = nn.Sequential(nn.Linear(4, 12), nn.Tanh(), nn.Linear(12, 1))
opt = torch.optim.Adam(net.parameters(), 0.01)


def collect(p):
    p.main_grad += p.grad
    p.grad = None


for p in net.parameters():
    p.main_grad = torch.zeros_like(p)
    p.register_post_accumulate_grad_hook(collect)
for _ in range(20):
    for _ in range(50):
        x, y = batch()
        F.mse_loss(net(x), y).backward()
    for p in net.parameters():
        p.grad = p.main_grad
    opt.step()
    opt.zero_grad()
    for p in net.parameters():
        p.main_grad.zero_()
