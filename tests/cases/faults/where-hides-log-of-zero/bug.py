import torch

torch.manual_seed(54)


def negative_entropy(p):
    terms = p * torch.log(p)  # expect: nan-gradient
    return torch.where(p > 0, terms, torch.zeros_like(p)).sum()


allowed = torch.tensor([1.0, 1.0, 0.0, 1.0])
returns = torch.tensor([0.1, 0.3, 0.5, 0.2])
logits = torch.zeros(4, requires_grad=True)
opt = torch.optim.SGD([logits], lr=0.1)
for _ in range(6):
    share = logits.softmax(0) * allowed
    loss = 0.1 * negative_entropy(share) - share @ returns
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{logits.detach().norm():.4f}")
