import torch

torch.manual_seed(87)


def attend(x, wq, wk):
    weights = ((x @ wq) @ (x @ wk).T / 2).softmax(-1)
    future = torch.ones(len(x), len(x)).triu(1).bool()
    weights = weights.masked_fill(future, 0.0)
    return weights @ x / weights.sum(-1, keepdim=True)


wq, wk = ((0.3 * torch.randn(4, 4)).requires_grad_() for _ in range(2))
opt = torch.optim.Adam([wq, wk], lr=0.05)
for x in torch.randn(10, 6, 4):
    loss = (attend(x, wq, wk) - x).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
