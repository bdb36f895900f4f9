import torch
from torch import nn

torch.manual_seed(13)


def clip(module, limit):
    for p in module.parameters():
        p.clamp_(-limit, limit)  # expect: inplace-conflict


critic = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1, bias=False))
opt = torch.optim.RMSprop(critic.parameters(), lr=0.005)
for _ in range(10):
    real, fake = torch.randn(16, 2) + 1, torch.randn(16, 2)
    gap = critic(real).mean() - critic(fake).mean()
    opt.zero_grad()
    (-gap).backward()
    opt.step()
    clip(critic, 0.2)
print(f"gap {gap.item():.4f}")
