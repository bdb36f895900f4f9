import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(338)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


lower, upper, guesser = mlp(4, 6), nn.Linear(6, 1), nn.Linear(7, 6)
lower_opt = torch.optim.Adam(lower.parameters())
opt = torch.optim.Adam([*upper.parameters(), *guesser.parameters()])
for _step in range(15):
    x, y = batch()
    h = lower(x)
    guess = guesser(torch.cat([h.detach(), y], 1))
    lower_opt.zero_grad()
    h.backward(guess.detach())
    lower_opt.step()
    handed = h.detach().requires_grad_()
    loss = F.mse_loss(upper(handed), y)
    opt.zero_grad()
    loss.backward()
    F.mse_loss(guess, handed.grad).backward()
    opt.step()
print(f"{loss.item():.4f}")
