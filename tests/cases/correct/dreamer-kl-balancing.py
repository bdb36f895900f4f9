import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(335)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


posterior, prior, decoder = mlp(4, 5), mlp(2, 5), mlp(5, 4)
opt = torch.optim.Adam(nn.ModuleList([posterior, prior, decoder]).parameters())


def kl(a, b):
    return (a.exp() * (a - b)).sum(1).mean().clamp(min=0.1)


for _step in range(20):
    x = torch.randn(16, 4)
    q, p = posterior(x).log_softmax(1), prior(x[:, :2]).log_softmax(1)
    z = torch.distributions.OneHotCategoricalStraightThrough(logits=q).rsample()
    loss = F.mse_loss(decoder(z), x) + 0.5 * kl(q.detach(), p) + 0.1 * kl(q, p.detach())
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
