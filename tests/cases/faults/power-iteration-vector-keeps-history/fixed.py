import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(309)


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


class SpectralLinear(nn.Linear):
    def __init__(self, n_in, n_out):
        super().__init__(n_in, n_out)
        self.register_buffer("u", torch.randn(n_out))

    def forward(self, x):
        w = self.weight.detach()
        v = F.normalize(w.T @ self.u, dim=0)
        self.u = F.normalize(w @ v, dim=0)
        return F.linear(x, self.weight / (self.u @ self.weight @ v), self.bias)


model = nn.Sequential(SpectralLinear(4, 8), nn.ReLU(), nn.Linear(8, 1))
opt = torch.optim.Adam(model.parameters(), lr=1e-2)
for _step in range(12):
    x, y = batch()
    loss = F.mse_loss(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
