import torch

torch.manual_seed(83)
shapes = {"user": (10, 3), "item": (12, 3), "user_bias": (10,), "item_bias": (12,)}
theta = {k: (0.1 * torch.randn(s)).requires_grad_() for k, s in shapes.items()}


def predict(u, i):
    dot = (theta["user"][u] * theta["item"][i]).sum(-1)
    return dot + theta["user_bias"][u]


opt = torch.optim.Adagrad(theta.values(), lr=0.1)  # expect: unused-parameter
for _ in range(15):
    u, i = torch.randint(10, (24,)), torch.randint(12, (24,))
    opt.zero_grad()
    (predict(u, i) - (i % 5)).square().mean().backward()
    opt.step()
print([k for k, v in theta.items() if v.grad is None])
