import torch

torch.manual_seed(43)


def swish(x):
    return x / (1 + torch.exp(-x))  # expect: nan-gradient


w = torch.ones(3, requires_grad=True)
opt = torch.optim.Adam([w], lr=0.01)
readings = torch.randn(8, 10, 3)
readings[4, 0] = -60.0
for batch in readings:
    loss = (swish(batch @ w) - 1).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{w.detach().sum():.4f}")
