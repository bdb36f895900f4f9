import itertools

import numpy as np
import torch

torch.manual_seed(31)


def assign(cost):
    orders = np.array(list(itertools.permutations(range(len(cost)))))
    return orders[cost[np.arange(len(cost)), orders].sum(1).argmin()]


slots = torch.randn(3, 2, requires_grad=True)
opt = torch.optim.SGD([slots], lr=0.1)
objects = torch.randn(3, 2)
for _ in range(12):
    seen = objects[torch.randperm(3)] + 0.05 * torch.randn(3, 2)
    cost = (slots[:, None] - seen[None]).square().sum(-1)
    order = torch.from_numpy(assign(cost.detach().numpy()))
    loss = cost[torch.arange(3), order].mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
