import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(313)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


class Confusion:
    def __init__(self):
        self.matrix = torch.zeros(3, 3)

    def update(self, logits, y):
        self.matrix.index_add_(0, y, logits.softmax(1))  # expect: retained-graph


model = mlp(4, 3)
opt = torch.optim.Adam(model.parameters(), lr=1e-2)
for _epoch in range(3):
    confusion = Confusion()
    for _step in range(25):
        x, y = labelled()
        logits = model(x)
        opt.zero_grad()
        F.cross_entropy(logits, y).backward()
        opt.step()
        confusion.update(logits, y)
    print(f"{confusion.matrix.trace().item():.3f}")
