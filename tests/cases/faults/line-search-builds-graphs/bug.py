import torch

torch.manual_seed(59)
x, y = torch.randn(200, 10), torch.rand(200)


def objective(w):
    return ((x @ w).sigmoid() - y).square().mean()  # expect: wasted-graph


w = torch.randn(10, requires_grad=True)
for _ in range(10):
    (slope,) = torch.autograd.grad(objective(w), w)
    sizes = [0.5, 1.0, 2.0, 4.0, 8.0]
    trials = [objective(w - s * slope).item() for s in sizes]  # expect: wasted-graph
    with torch.no_grad():
        w -= sizes[trials.index(min(trials))] * slope
print(f"{min(trials):.4f}")
