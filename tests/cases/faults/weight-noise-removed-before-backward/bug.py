import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(337)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


model = mlp(4, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for _step in range(12):
    x, y = batch()
    noise = 0.2 * torch.randn(1, 16)
    model[2].weight.data.add_(noise)
    loss = F.mse_loss(model(x), y)
    opt.zero_grad()
    model[2].weight.data.sub_(noise)  # expect: silent-mutation
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
