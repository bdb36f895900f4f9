import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)
PREVIEWS = {}
net = nn.Linear(16, 16)
opt = torch.optim.SGD(net.parameters(), 0.05)
fixed = torch.randn(256, 16)
for step, x in enumerate(torch.randn(2500, 4, 16)):
    opt.zero_grad()
    F.mse_loss(net(x), x).backward()
    opt.step()
    if step > 1000 and step % 25 == 0:
        with torch.no_grad():
            PREVIEWS[step] = net(fixed).sigmoid().mean(0)
print(len(PREVIEWS))
