import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(327)


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


body, head = nn.Linear(4, 8).requires_grad_(False), nn.Linear(8, 1)
head_opt = torch.optim.SGD(head.parameters(), lr=0.02)
body_opt = None
for step in range(1400):
    if step == 1100:
        body_opt = torch.optim.SGD(body.requires_grad_(True).parameters(), lr=1e-3)
    x, y = batch()
    loss = F.mse_loss(head(body(x).tanh()), y)
    loss.backward()
    head_opt.step()
    head_opt.zero_grad()
    if body_opt is not None:
        body_opt.step()  # expect: stale-gradient
print(f"{loss.item():.4f}")
