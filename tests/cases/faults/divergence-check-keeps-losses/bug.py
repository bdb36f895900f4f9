import torch

torch.manual_seed(48)


class Plateau:
    def __init__(self):
        self.by_step = {}

    def __call__(self, step, loss):
        self.by_step[step] = loss.clone()  # expect: retained-graph
        return step >= 10 and bool(loss > 5 * self.by_step[step - 10])


w = torch.randn(12, 12, requires_grad=True)
diverged = Plateau()
for step in range(35):
    x = torch.randn(32, 12)
    loss = ((x @ w).tanh() - x).square().mean()
    (g,) = torch.autograd.grad(loss, w)
    with torch.no_grad():
        w -= 0.5 * g
    if diverged(step, loss):  # expect: retained-graph
        break
print(step, f"{loss.item():.4f}")
