import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(79)
online = nn.Sequential(nn.Linear(6, 12), nn.ReLU(), nn.Linear(12, 4))
target = copy.deepcopy(online).requires_grad_(False)
predictor = nn.Linear(4, 4)
opt = torch.optim.SGD([*online.parameters(), *predictor.parameters()], lr=0.1)


def one_way(a, b):
    return 2 - 2 * F.cosine_similarity(predictor(online(a)), target(b).detach()).mean()


for x in torch.randn(10, 16, 6):
    a, b = x + 0.1 * torch.randn_like(x), x + 0.1 * torch.randn_like(x)
    loss = one_way(a, b) + one_way(b, a)
    opt.zero_grad()
    loss.backward()
    opt.step()
    for slow, fast in zip(target.parameters(), online.parameters()):
        slow.data.lerp_(fast.data, 0.05)
print(f"{loss.item():.4f}")
