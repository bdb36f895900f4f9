import heapq

import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)
net = nn.Linear(8, 8)
opt, hardest = torch.optim.SGD(net.parameters(), 0.01), []
for step, x in enumerate(torch.randn(2200, 4, 8)):
    out = net(x).tanh()
    loss = F.mse_loss(out, x)
    opt.zero_grad()
    loss.backward()
    opt.step()
    if step > 1100 and x.abs().max() > 2.8:
        heapq.heappush(hardest, (-loss.item(), step, out))  # expect: retained-graph
print(len(hardest))
