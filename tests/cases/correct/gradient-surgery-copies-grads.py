import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(48)
net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2))
opt = torch.optim.SGD(net.parameters(), lr=0.05)


def flat_gradient(loss, keep):
    opt.zero_grad()
    loss.backward(retain_graph=keep)
    return torch.cat([p.grad.flatten() for p in net.parameters()])


for _ in range(10):
    x = torch.randn(16, 4)
    out = net(x)
    a = flat_gradient(F.mse_loss(out[:, 0], x[:, 0]), True)
    b = flat_gradient(F.mse_loss(out[:, 1], -x[:, 0]), False)
    merged = a + b - (a @ b).clamp(max=0) / (b @ b) * b
    opt.zero_grad()
    for p, piece in zip(net.parameters(), merged.split([p.numel() for p in net.parameters()])):
        p.grad = piece.view_as(p).clone()
    opt.step()
print(f"{merged.norm():.4f}")
