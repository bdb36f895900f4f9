import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(326)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


model = mlp(4, 1).bfloat16()
masters = [p.detach().float().requires_grad_() for p in model.parameters()]
opt = torch.optim.Adam(masters, lr=1e-4)
for _step in range(20):
    x, y = batch()
    loss = F.mse_loss(model(x.bfloat16()).float(), y)
    model.zero_grad()
    (loss * 128).backward()
    for master, p in zip(masters, model.parameters()):
        master.grad = p.grad.float() / 128
    opt.step()
    for master, p in zip(masters, model.parameters()):
        p.data.copy_(master.data)
print(f"{loss.item():.4f}")
