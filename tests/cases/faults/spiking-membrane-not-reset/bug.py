import torch
from torch import nn

torch.manual_seed(33)


class Leaky(nn.Module):
    def __init__(self):
        super().__init__()
        self.synapse = nn.Linear(4, 3)
        self.register_buffer("potential", torch.zeros(8, 3))

    def forward(self, current):
        self.potential = 0.8 * self.potential + self.synapse(current)  # expect: leaked-history
        return torch.sigmoid(4 * (self.potential - 1))


neuron = Leaky()
opt = torch.optim.Adam(neuron.parameters(), lr=0.02)
for _ in range(8):
    rate = sum(neuron(frame) for frame in torch.rand(4, 8, 4)) / 4
    opt.zero_grad()
    (rate - 0.3).square().mean().backward()
    opt.step()
print(f"rate {rate.detach().mean():.4f}")
