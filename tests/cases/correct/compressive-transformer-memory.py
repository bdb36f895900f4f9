import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(324)


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


embed, head, squeeze = nn.Linear(4, 8), nn.Linear(8, 1), nn.Linear(16, 8)
opt = torch.optim.Adam(nn.ModuleList([embed, head, squeeze]).parameters())
memory, compressed = torch.zeros(4, 8), torch.zeros(2, 8)


def attend(q, kv):
    return (q @ kv.T / 3).softmax(1) @ kv


for _segment in range(15):
    x, y = batch(4)
    h = embed(x)
    loss = F.mse_loss(head(h + attend(h, torch.cat([compressed, memory, h]))), y)
    small = squeeze(memory.reshape(2, 16))
    loss = loss + F.mse_loss(attend(h.detach(), small), attend(h.detach(), memory))
    memory, compressed = h.detach(), small.detach()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
