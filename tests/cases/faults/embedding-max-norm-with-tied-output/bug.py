import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(318)


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


emb = nn.Embedding(12, 6, max_norm=1.0)
query = nn.Linear(4, 6)
opt = torch.optim.SGD([*emb.parameters(), *query.parameters()], lr=0.1)
for _step in range(10):
    x, y = labelled()
    q = query(x)
    logits = F.linear(q, emb.weight)  # expect: inplace-conflict
    anchors = emb(y)  # expect: inplace-conflict
    loss = F.cross_entropy(logits, y) + F.mse_loss(q, anchors)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
