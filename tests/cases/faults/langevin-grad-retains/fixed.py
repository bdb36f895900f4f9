import torch

torch.manual_seed(97)


def energy(x):
    return (x.square().sum(1) - 1).square() + x[:, 0].sin()


def langevin(x, steps, size=0.01):
    for _ in range(steps):
        x = x.detach().requires_grad_()
        (slope,) = torch.autograd.grad(energy(x).sum(), x)
        with torch.no_grad():
            x = x - size * slope + (2 * size) ** 0.5 * torch.randn_like(x)
    return x


print(f"radius {langevin(0.5 * torch.randn(64, 2), 25).norm(dim=1).mean():.4f}")
