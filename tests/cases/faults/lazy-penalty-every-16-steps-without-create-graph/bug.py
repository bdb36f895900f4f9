import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.02)
for step in range(2000):
    x = torch.randn(8, 4)
    regularise = step >= 1200 and step % 16 == 0
    x.requires_grad_(regularise)
    out = net(x)
    loss = F.mse_loss(out, x.detach()[:, :1].sin())
    if regularise:
        (slope,) = torch.autograd.grad(out.sum(), x, retain_graph=True)  # expect: dead-loss-term
        loss = loss + 0.16 * slope.square().sum(1).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
