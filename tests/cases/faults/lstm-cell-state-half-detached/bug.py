import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(310)


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


cell, head = nn.LSTMCell(4, 8), nn.Linear(8, 1)
opt = torch.optim.Adam([*cell.parameters(), *head.parameters()], lr=1e-2)
h, c = torch.zeros(16, 8), torch.zeros(16, 8)
for _window in range(8):
    h, c = h.detach(), c  # expect: leaked-history
    loss = 0
    for _t in range(3):
        x, y = batch()
        h, c = cell(x, (h, c))  # expect: leaked-history
        loss = loss + F.mse_loss(head(h), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
