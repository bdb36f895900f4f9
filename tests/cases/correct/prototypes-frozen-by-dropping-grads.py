import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(319)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


model = mlp(4, 3)
opt = torch.optim.Adam(model.parameters())
for step in range(30):
    x, y = labelled()
    loss = F.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    if step < 5:  # DINO and SwAV hold the last layer still at first
        for p in model[2].parameters():
            p.grad = None
    opt.step()
print(f"{loss.item():.4f}")
