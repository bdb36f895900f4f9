import torch
from torch import nn

torch.manual_seed(317)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


pointer = mlp(4, 5)
opt = torch.optim.Adam(pointer.parameters(), lr=1e-2)
for _step in range(8):
    scores = pointer(torch.randn(6, 4))
    visited = torch.zeros(6, 5, dtype=torch.bool)
    logp, cost = 0, 0
    for t in range(4):
        dist = torch.distributions.Categorical(logits=scores.masked_fill(visited, -1e9))
        city = dist.sample()
        logp, cost = logp + dist.log_prob(city), cost + (city - t).abs().float()
        visited = visited.scatter(1, city[:, None], True)
    loss = (logp * (cost - cost.mean())).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
