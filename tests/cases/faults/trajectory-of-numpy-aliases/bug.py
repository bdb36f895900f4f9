import numpy as np
import torch

torch.manual_seed(3)
point = torch.tensor([-1.0, 1.5], requires_grad=True)
opt, path = torch.optim.Adam([point], 0.05), []
for _ in range(80):
    opt.zero_grad()
    ((1 - point[0]) ** 2 + 10 * (point[1] - point[0] ** 2) ** 2).backward()
    opt.step()
    path.append(point.detach().cpu().numpy())  # expect: aliased-snapshot
print(np.linalg.norm(np.diff(np.stack(path), axis=0), axis=1).sum())
