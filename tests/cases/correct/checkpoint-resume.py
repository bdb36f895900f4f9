import io

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(332)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


disk = None
for _session in range(3):
    model = mlp(4, 1)
    opt = torch.optim.Adam(model.parameters())
    if disk is not None:
        state = torch.load(io.BytesIO(disk.getvalue()))
        model.load_state_dict(state["model"])
        opt.load_state_dict(state["opt"])
    for _step in range(6):
        x, y = batch()
        loss = F.mse_loss(model(x), y)
        opt.zero_grad()
        loss.backward()
        opt.step()
        state = {"model": model.state_dict(), "opt": opt.state_dict(), "loss": loss}
        disk = io.BytesIO()
        torch.save(state, disk)
print(f"{loss.item():.4f}")
