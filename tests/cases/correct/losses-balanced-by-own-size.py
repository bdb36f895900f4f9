import math

import torch

torch.manual_seed(18)


def normalised(terms):
    return sum(term / (term.detach() + 1e-8) for term in terms)


w = torch.randn(4, 2, requires_grad=True)
opt = torch.optim.SGD([w], lr=0.05)
best, best_w = math.inf, None
for x in torch.randn(12, 16, 4):
    out = x @ w
    terms = [(out[:, 0] - x[:, 0]).square().mean(), 100 * (out[:, 1] - x[:, 1]).abs().mean()]
    if terms[0].item() < best:
        best, best_w = terms[0].item(), w.detach().clone()
    opt.zero_grad()
    normalised(terms).backward()
    opt.step()
w.data.copy_(best_w)
print(f"{best:.4f}")
