import torch

torch.manual_seed(29)


def task_loss(w, x, slope):
    return ((x @ w).tanh() - (slope * x[:, 0]).tanh()).square().mean()


shared = (0.1 * torch.randn(3)).requires_grad_()
outer = torch.optim.Adam([shared], lr=0.05)
for _ in range(6):
    outer.zero_grad()
    for slope in (0.5, 1.5):
        fast = shared.detach().clone().requires_grad_()
        inner = torch.optim.SGD([fast], lr=0.2)
        for x in torch.randn(2, 10, 3):
            inner.zero_grad()
            task_loss(fast, x, slope).backward()
            inner.step()
        (g,) = torch.autograd.grad(task_loss(fast, torch.randn(10, 3), slope), fast)
        shared.grad = g if shared.grad is None else shared.grad + g
    outer.step()
print(f"{shared[0].item():.4f}")
