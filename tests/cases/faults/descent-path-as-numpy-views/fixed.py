import numpy as np
import torch

torch.manual_seed(95)


def himmelblau(p):
    return (p[0] ** 2 + p[1] - 11) ** 2 + (p[0] + p[1] ** 2 - 7) ** 2


point = torch.tensor([0.5, 0.5], requires_grad=True)
opt = torch.optim.Adam([point], lr=0.1)
path = []
for _ in range(15):
    path.append(point.detach().numpy().copy())
    opt.zero_grad()
    himmelblau(point).backward()
    opt.step()
print(f"path length {np.linalg.norm(np.diff(np.stack(path), axis=0), axis=1).sum():.4f}")
