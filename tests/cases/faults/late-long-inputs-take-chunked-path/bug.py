import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(303)


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


def encode(frames):
    if len(frames) <= 16:
        return encoder(frames)
    out = torch.empty(len(frames), 6)
    for i in range(0, len(frames), 16):
        out[i : i + 16] = encoder(frames[i : i + 16]).data  # expect: detached-branch
    return out


encoder, head = nn.Linear(4, 6), nn.Linear(6, 1)
opt = torch.optim.SGD([*encoder.parameters(), *head.parameters()], lr=2e-3)
for step in range(1350):
    x, y = batch(6 + step // 100)
    loss = F.mse_loss(head(encode(x).tanh()), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}", encoder.weight.grad is None)
