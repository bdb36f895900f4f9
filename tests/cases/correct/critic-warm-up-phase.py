import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(320)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


actor, critic = mlp(4, 1), mlp(5, 1)
opt, actor_opt = torch.optim.Adam(critic.parameters()), torch.optim.Adam(actor.parameters())
for step in range(40):
    s, goal = batch()
    with torch.no_grad():
        a = actor(s) + 0.3 * torch.randn(16, 1)
    loss = F.mse_loss(critic(torch.cat([s, a], 1)), -(a - goal).abs())
    opt.zero_grad()
    loss.backward()
    opt.step()
    if step >= 20 and step % 2 == 0:
        s, _ = batch()
        actor_opt.zero_grad()
        critic(torch.cat([s, actor(s)], 1)).mean().neg().backward()
        actor_opt.step()
print(f"{loss.item():.4f}")
