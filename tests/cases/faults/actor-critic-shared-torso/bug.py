import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(21)


class Learner:
    def __init__(self):
        self.torso = nn.Sequential(nn.Linear(4, 8), nn.Tanh())
        self.pi, self.v = nn.Linear(8, 2), nn.Linear(8, 1)
        self.pi_opt = torch.optim.SGD([*self.torso.parameters(), *self.pi.parameters()], lr=0.05)
        self.v_opt = torch.optim.SGD(self.v.parameters(), lr=0.1)

    def learn(self, obs, action, ret):
        hidden = self.torso(obs)
        advantage = ret - self.v(hidden).squeeze(1)
        nll = F.cross_entropy(self.pi(hidden), action, reduction="none")
        self.pi_opt.zero_grad()
        self.v_opt.zero_grad()
        (nll * advantage.detach()).mean().backward()  # expect: freed-graph
        advantage.square().mean().backward()
        self.pi_opt.step()
        self.v_opt.step()


learner = Learner()
for _ in range(8):
    learner.learn(torch.randn(12, 4), torch.randint(2, (12,)), torch.rand(12))
print(f"{learner.v.bias.item():.4f}")
