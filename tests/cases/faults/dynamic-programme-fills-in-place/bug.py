import torch

torch.manual_seed(52)


def trajectory(rate, steps=6):
    level = torch.ones(steps)
    for t in range(1, steps):
        level[t] = level[t - 1] * rate  # expect: inplace-conflict
    return level


observed = 0.7 ** torch.arange(6.0)
rate = torch.tensor(0.95, requires_grad=True)
for _ in range(10):
    misfit = (trajectory(rate) - observed).square().mean()
    (slope,) = torch.autograd.grad(misfit, rate)
    with torch.no_grad():
        rate -= 0.05 * slope
print(f"rate {rate.item():.4f}")
