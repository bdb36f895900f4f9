import torch
from torch import nn

torch.manual_seed(308)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


trunk, heads = mlp(4, 6), nn.Linear(6, 2)
weights = nn.Parameter(torch.ones(2))
opt = torch.optim.Adam([*trunk.parameters(), *heads.parameters()])
weight_opt = torch.optim.Adam([weights])
for step in range(10):
    x, y = batch()
    losses = (heads(trunk(x)) - torch.cat([y, 3 * x[:, 2:3]], 1)).square().mean(0)
    if step == 0:
        first = losses.detach()
    grads = [torch.autograd.grad(t, trunk[2].weight, retain_graph=True)[0] for t in losses]
    norms = weights * torch.stack([g.norm() for g in grads])
    rate = losses.detach() / first
    weight_opt.zero_grad()
    (norms - (norms.mean() * rate / rate.mean()).detach()).abs().sum().backward()
    loss = (weights.detach() * losses).sum()
    opt.zero_grad()
    loss.backward()
    opt.step()
    weight_opt.step()
    weights.data.mul_(2 / weights.data.sum())
print(f"{loss.item():.4f}")
