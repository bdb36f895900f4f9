import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(328)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


class Regressor(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.out = mlp(4, 8), nn.Linear(8, 1)

    def forward(self, x):
        return F.layer_norm(self.out(self.body(x)), (1,))  # expect: zero-gradient


model = Regressor()
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for _step in range(12):
    x, y = batch()
    loss = F.mse_loss(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f} {model.out.weight.grad.norm().item():.6f}")
