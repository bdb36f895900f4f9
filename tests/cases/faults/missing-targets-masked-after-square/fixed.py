import torch
from torch import nn

torch.manual_seed(338)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


model = mlp(4, 1)
opt = torch.optim.Adam(model.parameters(), lr=1e-2)
for step in range(12):
    x, y = batch()
    if step >= 4:
        y[step] = float("nan")
    known = ~y.isnan()
    pred = model(x)
    error = (pred - y.nan_to_num()).square()
    loss = error[known].mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
