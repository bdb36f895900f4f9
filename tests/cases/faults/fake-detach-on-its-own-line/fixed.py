import torch
from torch import nn

torch.manual_seed(10)
gen, disc = nn.Sequential(nn.Linear(2, 6), nn.Tanh(), nn.Linear(6, 2)), nn.Linear(2, 1)
g_opt, d_opt = (torch.optim.SGD(m.parameters(), lr=0.05) for m in (gen, disc))


def update_discriminator(real, fake):
    fake = fake.detach()
    d_opt.zero_grad()
    ((disc(real) - 1).square().mean() + disc(fake).square().mean()).backward()
    d_opt.step()


for _ in range(10):
    fake = gen(torch.randn(16, 2))
    update_discriminator(torch.randn(16, 2) + 1, fake)
    g_opt.zero_grad()
    (disc(fake) - 1).square().mean().backward()
    g_opt.step()
print(f"{fake.detach().mean():.4f}")
