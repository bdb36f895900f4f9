import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(334)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


model = mlp(4, 3)
opt = torch.optim.Adam(model.parameters(), lr=0.03)
for _step in range(30):
    (x, y), u = labelled(8), torch.randn(8, 4)
    logits, weak, strong = model(torch.cat([x, u, u + 0.3 * torch.randn(8, 4)])).chunk(3)
    confidence, guess = weak.detach().softmax(1).max(1)
    mask = confidence.ge(0.95).float()
    unsupervised = (F.cross_entropy(strong, guess, reduction="none") * mask).mean()
    loss = F.cross_entropy(logits, y) + unsupervised
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
