import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(327)


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


model = nn.Linear(4, 1).double()
x, y = (t.double() for t in batch(32))


def value_and_grad(theta):
    nn.utils.vector_to_parameters(torch.tensor(theta), model.parameters())
    model.zero_grad()
    loss = F.mse_loss(model(x), y)
    loss.backward()
    return loss.item(), np.concatenate([p.grad.numpy().ravel() for p in model.parameters()])


theta, rate = np.zeros(5), 0.1
value, grad = value_and_grad(theta)
for _step in range(8):
    move = -rate * grad
    theta = theta + move
    value, new = value_and_grad(theta)
    rate, grad = move @ move / (move @ (new - grad)), new
print(f"{value:.5f}")
