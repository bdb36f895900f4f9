import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(14)


class Bottleneck:
    def __init__(self):
        self.enc, self.dec = nn.Linear(6, 4), nn.Linear(2, 6)
        self.opt = torch.optim.Adam([*self.enc.parameters(), *self.dec.parameters()], lr=0.02)

    def update(self, x):
        mean, raw = self.enc(x).chunk(2, dim=-1)
        posterior = torch.distributions.Normal(mean, F.softplus(raw) + 0.01)
        z = posterior.sample()  # expect: detached-branch
        loss = F.mse_loss(self.dec(z), x)
        self.opt.zero_grad()
        loss.backward()
        self.opt.step()


model = Bottleneck()
start = model.enc.weight.detach().clone()
for _ in range(10):
    model.update(torch.randn(16, 6))
print("encoder moved:", not torch.equal(start, model.enc.weight))
