import torch

torch.manual_seed(35)
X = torch.randn(128, 4)
Y = torch.sin(X @ torch.randn(4, 1))


def batch(n=16):
    i = torch.randint(len(X), (n,))
    return X[i], Y[i]


w = torch.zeros(4, 1, requires_grad=True)
log_s = torch.zeros((), requires_grad=True)
for _epoch in range(5):
    for _ in range(250):
        x, y = batch()
        ((x @ w - y).square().mean() * (-2 * log_s).exp() / 2 + log_s).backward()
        with torch.no_grad():
            w -= 0.01 * w.grad
            w.grad.zero_()
    log_s = torch.tensor(log_s.item() - 0.2 * log_s.grad.item() / 250, requires_grad=True)
