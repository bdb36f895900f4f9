import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(316)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


model = mlp(4, 1)
first = nn.utils.parametrizations.weight_norm(model[0])
opt = torch.optim.Adam(model.parameters())
with torch.no_grad():
    h = first(batch(64)[0])
    first.parametrizations.weight.original0.div_(h.std(0)[:, None])
    first.bias.sub_(h.mean(0)).div_(h.std(0))
for _step in range(15):
    x, y = batch()
    with nn.utils.parametrize.cached():
        loss = F.mse_loss(model(x), y) + 1e-3 * first.weight.abs().sum()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
