import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(315)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


class Plateau:
    def __init__(self, grace):
        self.grace, self.calls, self.smooth = grace, 0, 0.0

    def __call__(self, value):
        self.calls += 1
        if self.calls > self.grace:
            self.smooth = 0.98 * self.smooth + 0.02 * value  # expect: retained-graph


model, monitor = mlp(4, 1), Plateau(grace=1100)
opt = torch.optim.SGD(model.parameters(), lr=0.02)
for _step in range(1400):
    x, y = batch()
    loss = F.mse_loss(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
    monitor(loss)  # expect: retained-graph
print(f"{monitor.smooth:.4f}")
