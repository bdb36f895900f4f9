import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)
net = nn.Linear(4, 4)
opt = torch.optim.SGD(net.parameters(), 0.01)
data = torch.randn(1100, 4, 4)
for x in data:
    opt.zero_grad()
    F.mse_loss(net(x), x).backward()
    opt.step()
for _ in range(2):
    total = 0
    for x in data:
        total += F.mse_loss(net(x), x)
    opt.zero_grad()
    (total / len(data)).backward()
    opt.step()
