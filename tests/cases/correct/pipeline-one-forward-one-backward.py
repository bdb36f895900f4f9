import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(344)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


first, second = mlp(4, 6), mlp(6, 1)
opt = torch.optim.Adam([*first.parameters(), *second.parameters()])
for _step in range(6):
    micro = [batch(4) for _ in range(5)]
    in_flight = [first(x) for x, _ in micro[:2]]
    opt.zero_grad()
    for i, (_, y) in enumerate(micro):
        sent = in_flight.pop(0)
        received = sent.detach().requires_grad_()
        loss = F.mse_loss(second(received), y) / 5
        loss.backward()
        sent.backward(received.grad)
        if i + 2 < len(micro):
            in_flight.append(first(micro[i + 2][0]))
    opt.step()
print(f"{loss.item():.4f}")
