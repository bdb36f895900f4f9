import numpy as np
import torch
from torch import nn

torch.manual_seed(31)
net = nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, 1)).requires_grad_(False)


def attribute(x, parts=20):
    total = np.zeros(6)
    for alpha in np.linspace(0, 1, parts):
        point = (float(alpha) * x).requires_grad_()
        torch.autograd.backward([net(point).sum()], retain_graph=True)  # expect: needless-retain-graph
        total += point.grad.numpy()
    return total * x.numpy() / parts


print(np.round(attribute(torch.randn(6)), 3))
