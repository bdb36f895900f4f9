import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(18)
X = torch.randn(128, 4)
Y = torch.sin(X @ torch.randn(4, 1))


def batch(n=16):
    i = torch.randint(len(X), (n,))
    return X[i], Y[i]


net = nn.Sequential(nn.Linear(4, 12), nn.Tanh(), nn.Linear(12, 1))
opt = torch.optim.Adam(net.parameters(), 0.01)
for t in range(500):
    x, y = batch()
    with torch.no_grad():
        teacher = net(x)
    student = net(x + 0.1 * (t // 50) * torch.randn_like(x))
    opt.zero_grad()
    (F.mse_loss(student, y) + F.mse_loss(student, teacher)).backward()
    opt.step()
