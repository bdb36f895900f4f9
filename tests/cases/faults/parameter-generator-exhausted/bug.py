import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(325)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


class Trainer:
    def __init__(self, model):
        self.model, self.params = model, model.parameters()
        self.opt = torch.optim.RMSprop(model.parameters(), lr=3e-3)

    def fit(self, x, y):
        for p in self.params:
            p.grad = None  # expect: stale-gradient
        loss = F.mse_loss(self.model(x), y)
        loss.backward()
        self.opt.step()  # expect: stale-gradient
        return loss.item()


trainer = Trainer(mlp(4, 1))
losses = [trainer.fit(*batch()) for _ in range(20)]
print(f"{losses[-1]:.4f}")
