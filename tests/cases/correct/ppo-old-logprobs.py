import torch
from torch import nn

torch.manual_seed(76)
policy = nn.Sequential(nn.Linear(4, 12), nn.Tanh(), nn.Linear(12, 3))
opt = torch.optim.Adam(policy.parameters(), lr=0.03)
for _ in range(4):
    obs = torch.randn(32, 4)
    with torch.no_grad():
        dist = torch.distributions.Categorical(logits=policy(obs))
        action = dist.sample()
        old = dist.log_prob(action)
    advantage = (action == 1).float() - 0.3
    for rows in torch.cat([torch.randperm(32), torch.randperm(32)]).split(16):
        new = torch.distributions.Categorical(logits=policy(obs[rows])).log_prob(action[rows])
        ratio = (new - old[rows]).exp()
        loss = -torch.min(ratio * advantage[rows], ratio.clamp(0.8, 1.2) * advantage[rows]).mean()
        opt.zero_grad()
        loss.backward()
        opt.step()
print(f"{loss.item():.4f}")
