import torch

torch.manual_seed(41)
values = torch.zeros(6, requires_grad=True)


def td_error(state, reward, following):
    target = reward + 0.9 * values[following]
    target = target.detach()
    return (values[state] - target).square().mean()


for _ in range(15):
    state = torch.randint(6, (12,))
    (grad,) = torch.autograd.grad(td_error(state, (state == 5).float(), (state + 1) % 6), values)
    with torch.no_grad():
        values.sub_(grad, alpha=0.5)
print(f"{values.detach().sum():.4f}")
