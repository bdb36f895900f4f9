import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(313)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


model = mlp(4, 3)
opt = torch.optim.Adam(model.parameters())
noise = torch.zeros(16, 4)
for _step in range(5):
    x, y = labelled()
    for _replay in range(4):
        delta = noise.detach().requires_grad_()
        loss = F.cross_entropy(model(x + delta), y)
        opt.zero_grad()
        loss.backward()
        opt.step()
        noise.add_(0.05 * delta.grad.sign()).clamp_(-0.1, 0.1)
print(f"{loss.item():.4f}")
