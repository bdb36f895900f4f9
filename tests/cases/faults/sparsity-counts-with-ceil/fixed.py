import torch

torch.manual_seed(83)


def fit(x, y):
    w = torch.full((6,), 0.3, requires_grad=True)
    opt = torch.optim.SGD([w], lr=0.05)
    for _ in range(12):
        used = w.abs().tanh()
        count = used.sum()
        loss = (x @ w - y).square().mean() + 0.2 * count
        opt.zero_grad()
        loss.backward()
        opt.step()
    return w.detach()


x = torch.randn(40, 6)
print(f"{fit(x, 2 * x[:, 0]).abs().sum():.4f}")
