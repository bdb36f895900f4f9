import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(333)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


model = mlp(4, 3)
opt = torch.optim.Adam(model.parameters())
for _step in range(10):
    x, y = labelled()
    logits = model(x)
    clean = logits.detach().softmax(1)
    d = torch.randn_like(x).requires_grad_()
    F.kl_div(model(x + 0.1 * d).log_softmax(1), clean, reduction="batchmean").backward()
    model.zero_grad()
    attacked = model(x + 0.5 * F.normalize(d.grad, dim=1)).log_softmax(1)
    loss = F.cross_entropy(logits, y) + F.kl_div(attacked, clean, reduction="batchmean")
    loss.backward()
    opt.step()
    opt.zero_grad()
print(f"{loss.item():.4f}")
