import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(301)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


query = mlp(4, 6)
key = copy.deepcopy(query).requires_grad_(False)
queue = F.normalize(torch.randn(32, 6), dim=1)
opt = torch.optim.Adam(query.parameters())
for step in range(15):
    x = torch.randn(8, 4)
    q = F.normalize(query(x + 0.1 * torch.randn_like(x)), dim=1)
    for pk, pq in zip(key.parameters(), query.parameters()):
        pk.data = 0.99 * pk.data + 0.01 * pq.data
    k = F.normalize(key(x), dim=1)
    logits = torch.cat([(q * k).sum(1, keepdim=True), q @ queue.clone().T], 1)
    queue[step % 4 * 8 : step % 4 * 8 + 8] = k
    loss = F.cross_entropy(logits / 0.2, torch.zeros(8, dtype=torch.long))
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
