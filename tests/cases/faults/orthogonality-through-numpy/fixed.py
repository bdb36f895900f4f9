import torch

torch.manual_seed(28)


def off_orthogonal(basis):
    return (basis.T @ basis - torch.eye(3)).square().sum()


data = torch.randn(40, 6)
basis = (0.3 * torch.randn(6, 3)).requires_grad_()
for _ in range(12):
    error = (data @ basis @ basis.T - data).square().mean()
    total = error + 0.5 * off_orthogonal(basis)
    total.backward()
    with torch.no_grad():
        basis -= 0.05 * basis.grad
    basis.grad = None
print(f"error {error.item():.4f}")
