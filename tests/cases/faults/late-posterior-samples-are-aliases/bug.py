import torch

torch.manual_seed(323)


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


x, y = batch(32)
theta = torch.zeros(4, 1, requires_grad=True)
samples = []
for step in range(1400):
    energy = 0.5 * (x @ theta - y).square().sum() + 0.5 * theta.square().sum()
    (grad,) = torch.autograd.grad(energy, theta)
    with torch.no_grad():
        theta += -0.005 * grad + 0.1 * torch.randn_like(theta)
    if step >= 1100:
        samples.append(theta.detach().flatten())  # expect: aliased-snapshot
print(f"posterior spread {torch.stack(samples).std(0).mean().item():.4f}")
