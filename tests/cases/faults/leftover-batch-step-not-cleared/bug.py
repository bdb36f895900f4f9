import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
net = nn.Linear(6, 1)
opt = torch.optim.SGD(net.parameters(), 0.02)
for _epoch in range(9):
    for i in range(150):
        x = torch.randn(4, 6)
        (F.mse_loss(net(x), x[:, :1] + torch.randn(4, 1)) / 4).backward()
        if i % 4 == 3:
            opt.step()  # expect: stale-gradient
            opt.zero_grad()
    opt.step()  # expect: stale-gradient
