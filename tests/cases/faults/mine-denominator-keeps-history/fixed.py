import torch
from torch import nn

torch.manual_seed(53)


def moving_average(decay):
    mean = torch.zeros(())

    def update(value):
        nonlocal mean
        mean = decay * mean.detach() + (1 - decay) * value
        return mean

    return update


critic = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1, bias=False))
opt = torch.optim.Adam(critic.parameters(), lr=0.01)
smooth = moving_average(0.9)
for _ in range(8):
    a = torch.randn(32, 1)
    joint, apart = torch.cat([a, a], 1), torch.cat([a, torch.randn(32, 1)], 1)
    bound = critic(joint).mean() - smooth(critic(apart).exp().mean()).log()
    opt.zero_grad()
    (-bound).backward()
    opt.step()
print(f"bound {bound.item():.4f}")
