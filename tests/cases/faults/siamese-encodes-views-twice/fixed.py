import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(5)
encoder = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 6))
predictor = nn.Linear(6, 6)
opt = torch.optim.SGD([*encoder.parameters(), *predictor.parameters()], lr=0.05)


def symmetric_loss(left, right):
    a = encoder(left)
    b = encoder(right)
    goal = a.detach()
    return -F.cosine_similarity(predictor(b), goal).mean() + 0.1 * (a.std(0) - 1).square().mean()


for _ in range(10):
    x = torch.randn(24, 8)
    loss = symmetric_loss(x + 0.1 * torch.randn_like(x), x + 0.1 * torch.randn_like(x))
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
