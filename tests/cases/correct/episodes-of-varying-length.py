import torch
from torch import nn

torch.manual_seed(53)


class Reinforce:
    def __init__(self):
        self.cell, self.head = nn.GRUCell(2, 5), nn.Linear(5, 2)
        self.opt = torch.optim.Adam([*self.cell.parameters(), *self.head.parameters()], lr=0.01)
        self.saved = []

    def play(self, length):
        h = torch.zeros(1, 5)
        for _ in range(length):
            h = self.cell(torch.randn(1, 2), h)
            dist = torch.distributions.Categorical(logits=self.head(h))
            action = dist.sample()
            self.saved.append(dist.log_prob(action) * (action.item() - 0.4))

    def learn(self):
        self.opt.zero_grad()
        (-torch.cat(self.saved).sum()).backward()
        self.opt.step()
        del self.saved[:]


agent = Reinforce()
for length in (2, 4, 6, 9, 12, 15, 3, 18):
    agent.play(length)
    agent.learn()
print(f"{agent.head.bias.detach().norm():.4f}")
