import torch
from torch import nn

torch.manual_seed(71)


class Agent:
    def __init__(self):
        self.policy = nn.Linear(3, 4)
        self.opt = torch.optim.RMSprop(self.policy.parameters(), lr=0.01)

    def episode(self):
        scores, entropies = [], []
        for _ in range(5):
            dist = torch.distributions.Categorical(logits=self.policy(torch.randn(3)))
            action = dist.sample()
            scores.append(dist.log_prob(action) * (1.0 if action == 2 else -0.2))
            entropies.append(dist.entropy().item())  # expect: dead-loss-term
        bonus = torch.tensor(entropies).mean()  # expect: dead-loss-term
        self.opt.zero_grad()
        (-torch.stack(scores).mean() - 0.5 * bonus).backward()
        self.opt.step()


agent = Agent()
for _ in range(8):
    agent.episode()
print(f"{agent.policy.bias.detach().norm():.4f}")
