import torch

torch.manual_seed(10)
x = torch.randn(4, requires_grad=True)
lam = torch.zeros((), requires_grad=True)
opt = torch.optim.SGD([x], lr=0.02)
for _round in range(12):
    for _ in range(150):
        opt.zero_grad()
        lam.grad = None
        ((x - 1 - 0.1 * torch.randn(4)).square().sum() + lam * (x.sum() - 1)).backward()
        opt.step()
    with torch.no_grad():
        lam += 0.3 * lam.grad
