import torch
from torch import nn

torch.manual_seed(17)
policy = nn.Linear(3, 4)
log_alpha = torch.zeros((), requires_grad=True)
pi_opt = torch.optim.Adam(policy.parameters(), lr=0.02)
alpha_opt = torch.optim.SGD([log_alpha], lr=0.05)
for _ in range(12):
    obs = torch.randn(16, 3)
    logp = policy(obs).log_softmax(1)
    entropy = -(logp.exp() * logp).sum(1).mean()
    pi_opt.zero_grad()
    (-logp[:, 0].exp().mean() - log_alpha.detach().exp() * entropy).backward()
    pi_opt.step()
    alpha_opt.zero_grad()
    (log_alpha * (entropy.detach() - 0.7)).backward()
    alpha_opt.step()
print(f"log alpha {log_alpha.item():.4f}")
