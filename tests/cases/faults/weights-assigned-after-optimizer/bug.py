import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(330)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


model = mlp(4, 1)
pretrained = {"weight": torch.randn(16, 4) * 0.3, "bias": torch.zeros(16)}
opt = torch.optim.Adam(model.parameters(), lr=1e-2)  # expect: untrained-parameter
model[0].load_state_dict(pretrained, assign=True)  # expect: untrained-parameter
for _step in range(15):
    x, y = batch()
    loss = F.mse_loss(model(x), y)
    model.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
