import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)
net = nn.Sequential(nn.Linear(4, 64), nn.ReLU(), nn.Dropout(0.2), nn.Linear(64, 1))
opt = torch.optim.Adam(net.parameters())
for x in torch.randn(60, 16, 4):
    opt.zero_grad()
    F.mse_loss(net(x), x[:, :1]).backward()
    opt.step()
pool, mean, m2 = torch.randn(128, 4), 0, 0
for n in range(1, 101):
    with torch.no_grad():
        draw = net(pool)
    delta = draw - mean
    mean = mean + delta / n
    m2 = m2 + delta * (draw - mean)
print(m2.flatten().topk(4).indices)
