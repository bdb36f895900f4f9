import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(319)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def to_pose(raw):
    return torch.cat([raw[:, :3], F.normalize(raw[:, 3:], dim=1)], 1)


net = mlp(4, 7)
opt = torch.optim.Adam(net.parameters(), lr=1e-2)
for _step in range(10):
    x = torch.randn(16, 4)
    wanted = torch.cat([x[:, :3], F.normalize(x, dim=1)], 1)
    loss = F.l1_loss(to_pose(net(x)), wanted)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
