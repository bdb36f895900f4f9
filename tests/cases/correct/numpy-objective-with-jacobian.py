import numpy as np
import torch

torch.manual_seed(71)
x = torch.randn(30, 3, dtype=torch.float64)
y = x @ torch.tensor([1.0, -2.0, 0.5], dtype=torch.float64)


def value_and_gradient(vector):
    w = torch.from_numpy(vector).requires_grad_()
    loss = (x @ w - y).square().mean()
    loss.backward()
    return loss.item(), w.grad.numpy()


vector, velocity = np.zeros(3), np.zeros(3)
for _ in range(15):
    value, gradient = value_and_gradient(vector)
    velocity = 0.5 * velocity - 0.1 * gradient
    vector += velocity
print(f"{value:.5f}")
