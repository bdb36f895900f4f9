import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(312)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


model = mlp(4, 3)
opt = torch.optim.Adam(model.parameters(), lr=1e-2)
hardest = []
for step in range(60):
    x, y = labelled()
    each = F.cross_entropy(model(x), y, reduction="none")
    opt.zero_grad()
    each.mean().backward()
    opt.step()
    worst, index = each.max(0)
    hardest.append({"step": step, "row": int(index), "loss": worst.item()})
print(max(hardest, key=lambda record: record["loss"])["step"])
