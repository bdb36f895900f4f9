import torch

torch.manual_seed(87)
x = torch.tensor([0.5, 1.0], requires_grad=True)
multiplier = torch.tensor(0.2, requires_grad=True)
primal = torch.optim.SGD([x], lr=0.05)
dual = torch.optim.SGD([multiplier], lr=0.05, maximize=True)
for _ in range(15):
    violation = x.square().sum() - 1
    primal.zero_grad()
    ((x - 2).square().sum() + multiplier.detach() * violation).backward()
    primal.step()
    dual.zero_grad()
    (multiplier * violation.detach()).backward()
    dual.step()
    multiplier.data.clamp_(min=0)
print(f"{multiplier.item():.4f}")
