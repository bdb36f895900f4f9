import collections

import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)
net = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 8))
opt, terms = torch.optim.Adam(net.parameters()), collections.defaultdict(list)
net[1].register_forward_hook(lambda module, args, out: terms["sparse"].append(out.mean()))
for step, x in enumerate(torch.randn(230, 4, 8), 1):
    terms["fit"].append(F.mse_loss(net(x), x))
    if step % 50 == 0:
        opt.zero_grad()
        sum(torch.stack(v).mean() for v in terms.values()).backward()
        opt.step()
        terms.clear()
