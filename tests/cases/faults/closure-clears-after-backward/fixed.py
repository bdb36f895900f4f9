import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(326)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


model = mlp(4, 1)
opt = torch.optim.Adam(model.parameters(), lr=1e-2)


def closure():
    opt.zero_grad(set_to_none=False)
    loss = F.mse_loss(model(x), y)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    return loss


x, y = batch()
for _step in range(15):
    loss = opt.step(closure)
print(f"{loss.item():.4f}")
