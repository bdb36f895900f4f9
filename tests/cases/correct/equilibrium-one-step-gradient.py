import torch

torch.manual_seed(63)
w = (0.2 * torch.randn(5, 5)).requires_grad_()
u = (0.5 * torch.randn(3, 5)).requires_grad_()
opt = torch.optim.Adam([w, u], lr=0.01)


def solve(x):
    z = torch.zeros(len(x), 5)
    with torch.no_grad():
        for _ in range(8):
            z = torch.tanh(z @ w + x @ u)
    return torch.tanh(z @ w + x @ u)


for _ in range(10):
    x = torch.randn(12, 3)
    loss = (solve(x)[:, :3] - 0.5 * x).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
