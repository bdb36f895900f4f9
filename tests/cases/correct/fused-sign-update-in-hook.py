import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(325)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


def lion(p):
    with torch.no_grad():
        p -= 0.01 * torch.lerp(p.grad, momentum[p], 0.9).sign()
        momentum[p].lerp_(p.grad, 0.01)
    p.grad = None


model = mlp(4, 1)
momentum = {p: torch.zeros_like(p) for p in model.parameters()}
for p in momentum:
    p.register_post_accumulate_grad_hook(lion)
for _step in range(15):
    x, y = batch()
    loss = F.mse_loss(model(x), y)
    loss.backward()
print(f"{loss.item():.4f}")
