import collections

import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)
net = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 8))
opt = torch.optim.Adam(net.parameters())
bank, recent, cache = torch.zeros(64, 8), collections.deque(maxlen=20), collections.OrderedDict()
best = None
for step, x in enumerate(torch.randn(300, 8, 8)):
    z = net(x)
    loss = F.mse_loss(z, x) + 0.01 * (z @ bank.T).logsumexp(1).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    bank[step % 8 * 8 :][:8] = z.detach()
    recent.append(loss.detach())
    cache[step] = z.data
    if len(cache) > 30:
        cache.popitem(last=False)
    best = loss if best is None else min(best, loss)
print(torch.stack(list(recent)).mean(), best.item(), sum(cache.values()).norm())
