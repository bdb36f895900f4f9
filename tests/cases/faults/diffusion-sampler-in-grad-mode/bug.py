import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)
net = nn.Sequential(nn.Linear(3, 32), nn.SiLU(), nn.Linear(32, 2))
opt = torch.optim.Adam(net.parameters())
for clean in torch.randn(1100, 8, 2):
    t, noise = torch.rand(8, 1), torch.randn(8, 2)
    opt.zero_grad()
    F.mse_loss(net(torch.cat([(1 - t) * clean + t * noise, t], 1)), noise - clean).backward()
    opt.step()
x = torch.randn(64, 2)
for t in torch.linspace(1, 0, 50):
    x -= net(torch.cat([x, t.expand(64, 1)], 1)) / 50  # expect: retained-graph|wasted-graph
print(x.std().item())
