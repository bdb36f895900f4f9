import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(328)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


gen, disc = mlp(3, 4), mlp(4, 1)
opt, gen_opt = torch.optim.Adam(disc.parameters()), torch.optim.Adam(gen.parameters())
for step in range(16):
    real = torch.randn(16, 4) + 1
    with torch.no_grad():
        fake = gen(torch.randn(16, 3))
    loss = F.softplus(disc(fake)).mean() + F.softplus(-disc(real)).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    if step % 4 == 0:
        score = disc(real.requires_grad_())
        (grad,) = torch.autograd.grad(score.sum(), real, create_graph=True)
        opt.zero_grad()
        (2 * grad.square().sum(1).mean() + 0 * score[0, 0]).backward()
        opt.step()
    gen_opt.zero_grad()
    F.softplus(-disc(gen(torch.randn(16, 3)))).mean().backward()
    gen_opt.step()
print(f"{loss.item():.4f}")
