import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(301)


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


class ScalarMix(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(4, 4) for _ in range(3))
        self.scores = nn.Parameter(torch.zeros(3))
        self.out = nn.Linear(4, 1)

    def forward(self, h):
        mixed = 0
        shares = [float(s) for s in self.scores.softmax(0)]  # expect: detached-branch
        for share, layer in zip(shares, self.layers):
            h = layer(h).tanh()
            mixed = mixed + share * h
        return self.out(mixed)


model = ScalarMix()
opt = torch.optim.Adam(model.parameters(), lr=1e-2)
for _step in range(12):
    x, y = batch()
    loss = F.mse_loss(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}", model.scores.grad is None)
