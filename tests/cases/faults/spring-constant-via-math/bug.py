import math

import torch

torch.manual_seed(20)


def simulate(log_k, damping):
    k = math.exp(log_k.item())  # expect: detached-branch
    pos, vel, path = torch.tensor(1.0), torch.tensor(0.0), []
    for _ in range(10):
        vel = vel - 0.1 * (k * pos + damping * vel)
        pos = pos + 0.1 * vel
        path.append(pos)
    return torch.stack(path)


seen = simulate(torch.tensor(1.0), torch.tensor(0.3))
log_k = torch.zeros((), requires_grad=True)
damping = torch.tensor(0.1, requires_grad=True)
opt = torch.optim.Adam([log_k, damping], lr=0.05)
for _ in range(10):
    opt.zero_grad()
    (simulate(log_k, damping) - seen).square().mean().backward()
    opt.step()
print(f"log_k {log_k.item():.4f} damping {damping.item():.4f}")
