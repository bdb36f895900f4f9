import torch
import torch.nn as nn

torch.manual_seed(3)
policy = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 2))
opt, saved = torch.optim.Adam(policy.parameters()), []
for length in (5, 8, 12, 10, 30, 20, 80, 150, 300, 400):
    rewards = []
    for state in torch.randn(length, 4):
        dist = torch.distributions.Categorical(logits=policy(state))
        action = dist.sample()
        saved.append(dist.log_prob(action))
        rewards.append(state[action].item())
    opt.zero_grad()
    (-torch.stack(saved) * torch.tensor(rewards)).sum().backward()
    opt.step()
    del saved[:]
