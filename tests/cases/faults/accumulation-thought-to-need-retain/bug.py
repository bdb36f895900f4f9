import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(333)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


model = mlp(4, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for step in range(40):
    x, y = batch()
    last = step % 4 == 3
    loss = F.mse_loss(model(x), y) / 4
    loss.backward(retain_graph=not last)  # expect: needless-retain-graph
    if last:
        opt.step()
        opt.zero_grad()
print(f"{loss.item():.4f}")
