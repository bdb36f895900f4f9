import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(324)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


model = mlp(4, 3)
centres = nn.Parameter(torch.randn(3, 3))
opt = torch.optim.SGD([{"params": model.parameters()}, {"params": [centres]}], lr=0.05)
for _step in range(20):
    x, y = labelled()
    z = model(x)
    loss = F.cross_entropy(z, y) + 0.1 * (z - centres[y]).square().mean()
    model.zero_grad()  # expect: stale-gradient
    loss.backward()
    opt.step()  # expect: stale-gradient
print(f"{loss.item():.4f} {centres.grad.norm().item():.4f}")
