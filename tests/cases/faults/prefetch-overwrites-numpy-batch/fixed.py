import numpy as np
import torch

torch.manual_seed(94)
rng = np.random.default_rng(3)
staging = rng.standard_normal((16, 4), dtype=np.float32)


def prefetch():
    rng.standard_normal(out=staging, dtype=np.float32)


w = torch.zeros(4, requires_grad=True)
opt = torch.optim.SGD([w], lr=0.1)
for _ in range(12):
    batch = torch.tensor(staging)
    loss = (batch @ w - batch.sum(1)).square().mean()
    prefetch()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
