import functools

import torch
import torch.nn.functional as F

torch.manual_seed(5)
edges = torch.randn(6, 6, requires_grad=True)
mixing = torch.randn(4, 2, requires_grad=True)
features, labels = torch.randn(6, 4), torch.tensor([0, 1, 0, 1, 1, 0])


@functools.cache  # expect: leaked-history
def adjacency():
    return edges.softmax(dim=1)  # expect: leaked-history


opt = torch.optim.Adam([edges, mixing], lr=0.05)
for _ in range(8):
    logits = adjacency() @ features @ mixing  # expect: leaked-history
    opt.zero_grad()
    F.cross_entropy(logits, labels).backward()
    opt.step()
print(f"{edges.detach().sum():.4f}")
