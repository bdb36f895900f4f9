import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(306)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


actor, critic = mlp(4, 2), mlp(5, 1)
log_alpha = torch.zeros((), requires_grad=True)
actor_opt, critic_opt = torch.optim.Adam(actor.parameters()), torch.optim.Adam(critic.parameters())
alpha_opt = torch.optim.Adam([log_alpha])


def update(opt, loss):
    opt.zero_grad()
    loss.backward()
    opt.step()


for _step in range(12):
    s, goal = batch()
    taken = torch.rand(16, 1) * 2 - 1
    update(critic_opt, F.mse_loss(critic(torch.cat([s, taken], 1)), -(taken - goal).abs()))
    mean, log_std = actor(s).chunk(2, 1)
    dist = torch.distributions.Normal(mean, log_std.exp())
    u = dist.rsample()
    logp = dist.log_prob(u) - (1 - u.tanh() ** 2 + 1e-6).log()
    alpha = log_alpha.exp().item()
    update(actor_opt, (alpha * logp - critic(torch.cat([s, u.tanh()], 1))).mean())
    update(alpha_opt, -(log_alpha * (logp - 1).detach()).mean())
print(f"{alpha:.4f}")
