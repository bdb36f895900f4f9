import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(314)


conv, head = nn.Conv2d(1, 4, 3), nn.Linear(4, 2)
opt = torch.optim.Adam([*conv.parameters(), *head.parameters()])
cams = []
for step in range(16):
    x = torch.randn(8, 1, 6, 6)
    maps = conv(x).relu()
    logits = head(maps.mean((2, 3)))
    if step % 3 == 0:
        (grad,) = torch.autograd.grad(logits[0].max(), maps, retain_graph=True)
        cams.append((grad.mean((2, 3), keepdim=True) * maps.detach())[0].sum(0).numpy())
    loss = F.cross_entropy(logits, (x.mean((1, 2, 3)) > 0).long())
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f} {sum(c.sum() for c in cams):.4f}")
