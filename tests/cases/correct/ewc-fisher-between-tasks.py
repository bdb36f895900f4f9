import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(309)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


model = mlp(4, 3)
opt = torch.optim.Adam(model.parameters())
anchors = []
for task in range(3):
    for _step in range(8):
        x, y = labelled()
        loss = F.cross_entropy(model(x + task), y)
        for p, mean, fisher in anchors:
            loss = loss + 5 * (fisher * (p - mean) ** 2).sum()
        opt.zero_grad()
        loss.backward()
        opt.step()
    if task < 2:
        fishers = [torch.zeros_like(p) for p in model.parameters()]
        for x, y in zip(*labelled(6)):
            model.zero_grad()
            F.cross_entropy(model(x + task), y).backward()
            for total, p in zip(fishers, model.parameters()):
                total += p.grad.data**2 / 6
        anchors += [(p, p.detach().clone(), f) for p, f in zip(model.parameters(), fishers)]
print(f"{loss.item():.4f}")
