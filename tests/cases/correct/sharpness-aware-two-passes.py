import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(62)
net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
params = list(net.parameters())
opt = torch.optim.SGD(params, lr=0.05)
for _ in range(10):
    x = torch.randn(16, 4)
    F.mse_loss(net(x), x[:, :1]).backward()
    with torch.no_grad():
        kept = [p.clone() for p in params]
        norm = torch.stack([p.grad.norm() for p in params]).norm()
        for p in params:
            p.add_(p.grad * (0.05 / norm))
    opt.zero_grad()
    loss = F.mse_loss(net(x), x[:, :1])
    loss.backward()
    with torch.no_grad():
        for p, old in zip(params, kept):
            p.copy_(old)
    opt.step()
    opt.zero_grad()
print(f"{loss.item():.4f}")
