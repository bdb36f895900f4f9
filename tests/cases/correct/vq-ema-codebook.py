import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(300)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


enc, dec = mlp(4, 3), mlp(3, 4)
book, counts = torch.randn(8, 3) * 0.3, torch.ones(8)
sums = book.clone()
opt = torch.optim.Adam([*enc.parameters(), *dec.parameters()])
for _step in range(15):
    x = torch.randn(32, 4)
    z = enc(x)
    hot = F.one_hot(torch.cdist(z.detach(), book).argmin(1), 8).float()
    q = hot @ book
    counts.lerp_(hot.sum(0), 0.1)
    sums.lerp_(hot.T @ z.detach(), 0.1)
    book.data.copy_(sums / (counts[:, None] + 1e-5))
    loss = F.mse_loss(dec(z + (q - z).detach()), x) + 0.25 * F.mse_loss(z, q)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
