import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(331)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


def consistency(strong, weak, stop_gradient=True):
    guess = (weak / 0.5).softmax(1)
    if stop_gradient:
        guess = guess.detach()
    return F.mse_loss(strong.softmax(1), guess)


model = mlp(4, 3)
opt = torch.optim.Adam(model.parameters(), lr=1e-2)
for _step in range(12):
    x, y = labelled()
    weak, strong = model(x), model(x + 0.3 * torch.randn_like(x))
    loss = F.cross_entropy(weak, y) + consistency(strong, weak)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
