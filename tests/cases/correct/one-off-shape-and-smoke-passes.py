import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)
body = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Conv2d(4, 4, 3), nn.Flatten())
width = body(torch.zeros(1, 1, 8, 8)).shape[1]
net = nn.Sequential(body, nn.Linear(width, 2))
assert net(torch.zeros(2, 1, 8, 8)).shape == (2, 2)
opt = torch.optim.Adam(net.parameters())
for x in torch.randn(40, 8, 1, 8, 8):
    opt.zero_grad()
    F.cross_entropy(net(x), (x.mean((1, 2, 3)) > 0).long()).backward()
    opt.step()
print(net(torch.randn(1, 1, 8, 8)).argmax().item())
