import torch

torch.manual_seed(7)
w, scale = torch.randn(4, requires_grad=True), torch.ones(4, requires_grad=True)
for step in range(1, 2401):
    x = torch.randn(8, 4)
    ((x * scale) @ w - x[:, 0]).square().mean().backward()
    with torch.no_grad():
        w -= 0.01 * w.grad
        w.grad = None
        if step % 120 == 0:
            scale -= 0.05 * scale.grad / 120
            scale.grad = None
