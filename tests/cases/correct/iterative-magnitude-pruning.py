import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import prune

torch.manual_seed(317)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


model = mlp(4, 1)
opt = torch.optim.Adam(model.parameters())
for step in range(24):
    if step in (6, 12):
        prune.l1_unstructured(model[0], "weight", amount=0.3)
    if step == 20:
        prune.remove(model[0], "weight")
    x, y = batch()
    loss = F.mse_loss(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
