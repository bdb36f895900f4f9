import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(311)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


ops, head = nn.ModuleList([nn.Linear(4, 6), mlp(4, 6)]), nn.Linear(6, 3)
arch = torch.zeros(2, requires_grad=True)
opt, arch_opt = torch.optim.Adam([*ops.parameters(), *head.parameters()]), torch.optim.Adam([arch])


def objective(x, y):
    return F.cross_entropy(head(sum(w * op(x) for w, op in zip(arch.softmax(0), ops))), y)


for step in range(20):
    if step >= 8:
        arch_opt.zero_grad()
        objective(*labelled()).backward()
        arch_opt.step()
    loss = objective(*labelled())
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
