import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(329)


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        layer = nn.Linear(4, 4)
        self.layers = nn.ModuleList(copy.deepcopy(layer) for _ in range(2))

    def forward(self, x):
        for layer in self.layers:
            x = x + layer(x).tanh()
        return x.sum(1, keepdim=True)


model = Stack()
opt = torch.optim.Adam(model.parameters(), lr=1e-2)
for _step in range(15):
    x, y = batch()
    loss = F.mse_loss(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
