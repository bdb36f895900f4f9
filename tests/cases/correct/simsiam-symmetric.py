import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(302)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


enc, pred = mlp(4, 6), mlp(6, 6)
opt = torch.optim.Adam([*enc.parameters(), *pred.parameters()])
for _step in range(15):
    x = torch.randn(16, 4)
    z1 = enc(x + 0.2 * torch.randn_like(x))
    z2 = enc(x + 0.2 * torch.randn_like(x))
    loss = -0.5 * F.cosine_similarity(pred(z1), z2.detach()).mean()
    loss = loss - 0.5 * F.cosine_similarity(pred(z2), z1.detach()).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
