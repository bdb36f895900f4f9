import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(46)
actor, critic = nn.Linear(4, 3), nn.Linear(4, 1)
opt = torch.optim.SGD([*actor.parameters(), *critic.parameters()], lr=0.05)


def losses(obs, action, ret):
    advantage = ret - critic(obs).squeeze(1)
    value_loss = advantage.square().mean()
    nll = F.cross_entropy(actor(obs), action, reduction="none")
    weight = advantage / 2
    policy_loss = (nll * weight).mean()
    weight.detach_()  # expect: late-detach
    return policy_loss + value_loss


for _ in range(10):
    opt.zero_grad()
    losses(torch.randn(12, 4), torch.randint(3, (12,)), torch.rand(12)).backward()
    opt.step()
print(f"{critic.bias.item():.4f}")
