import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(56)


def make_trainer(gen, disc):
    g_opt = torch.optim.Adam(gen.parameters(), lr=0.01)
    d_opt = torch.optim.Adam(disc.parameters(), lr=0.01)

    def train(real):
        fake = gen(torch.randn(len(real), 3))
        d_opt.zero_grad()
        (F.softplus(-disc(real)).mean() + F.softplus(disc(fake.detach())).mean()).backward()
        d_opt.step()
        g_opt.zero_grad()
        F.softplus(-disc(fake)).mean().backward()
        g_opt.step()

    return train


gen = nn.Linear(3, 2)
train = make_trainer(gen, nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1)))
for _ in range(10):
    train(torch.randn(16, 2) + 2)
print("generator has gradient:", gen.weight.grad is not None)
