import torch
from torch import nn

torch.manual_seed(308)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


policy = mlp(4, 2)
opt = torch.optim.Adam(policy.parameters(), lr=1e-2)
baseline = 0.0
for _episode in range(12):
    state = torch.randn(16, 4)
    dist = torch.distributions.Categorical(logits=policy(state))
    action = dist.sample()
    reward = (action == (state[:, 0] > 0)).float() + 0.01 * dist.entropy()
    baseline = 0.9 * baseline + 0.1 * reward.mean()  # expect: leaked-history
    loss = -(dist.log_prob(action) * (reward.detach() - baseline)).mean()  # expect: leaked-history
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
