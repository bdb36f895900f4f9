import torch

torch.manual_seed(0)
theta = torch.zeros(3, requires_grad=True)
data = torch.randn(32, 3) + 1
samples = []
for step in range(2000):
    energy = 0.5 * (data - theta).square().sum()
    (grad,) = torch.autograd.grad(energy, theta)
    with torch.no_grad():
        theta += -0.005 * grad + 0.1 * torch.randn(3)
    if step >= 1200 and step % 25 == 0:
        samples.append(theta.detach())  # expect: aliased-snapshot
posterior_spread = torch.stack(samples).std(0)
