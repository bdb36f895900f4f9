import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(321)


emb, head = nn.Embedding(20, 6), nn.Linear(6, 2)
opt = torch.optim.SGD([*emb.parameters(), *head.parameters()], lr=0.1)
for _step in range(10):
    ids = torch.randint(20, (16, 3))
    y = ids[:, 0] % 2
    opt.zero_grad()
    F.cross_entropy(head(emb(ids).mean(1)), y).backward()
    backup = emb.weight.data.clone()
    emb.weight.data.add_(0.5 * emb.weight.grad / emb.weight.grad.norm())
    loss = F.cross_entropy(head(emb(ids).mean(1)), y)
    loss.backward()
    emb.weight.data.copy_(backup)
    opt.step()
print(f"{loss.item():.4f}")
