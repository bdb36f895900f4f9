import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(302)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


enc, dec, book = mlp(4, 3), mlp(3, 4), torch.randn(12, 3) * 0.3
opt = torch.optim.Adam([*enc.parameters(), *dec.parameters()], lr=1e-2)
for _step in range(12):
    x, _ = batch()
    z = enc(x)
    codes = torch.cdist(z, book).argmin(1)
    q = z + (book[codes] - z).detach()
    loss = F.mse_loss(dec(q), x)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}", enc[0].weight.grad is None)
