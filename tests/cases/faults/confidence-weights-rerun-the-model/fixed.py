import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(335)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


model = mlp(4, 3)
opt = torch.optim.Adam(model.parameters(), lr=1e-2)
for _step in range(15):
    x, y = labelled()
    logits = model(x)
    with torch.no_grad():
        confidence = logits.softmax(1).gather(1, y[:, None])[:, 0]
    loss = (confidence.sqrt() * F.cross_entropy(logits, y, reduction="none")).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
