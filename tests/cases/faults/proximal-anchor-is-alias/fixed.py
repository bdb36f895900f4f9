import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(320)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


model = mlp(4, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for _round in range(3):
    anchor = [p.detach().clone() for p in model.parameters()]
    for _step in range(6):
        x, y = batch()
        prox = sum((p - a).square().sum() for p, a in zip(model.parameters(), anchor))
        loss = F.mse_loss(model(x), y) + 0.5 * prox
        opt.zero_grad()
        loss.backward()
        opt.step()
    print(f"drift {prox.item():.6f}")
