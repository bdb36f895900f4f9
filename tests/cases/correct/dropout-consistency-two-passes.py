import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(6)
net = nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Dropout(0.3), nn.Linear(16, 3))
body = nn.Sequential(nn.Dropout(0.1), net)
opt = torch.optim.Adam(body.parameters(), lr=0.01)
for _ in range(10):
    x = torch.randn(16, 6)
    first = body(x).log_softmax(1)
    second = body(x).log_softmax(1)
    agree = F.kl_div(first, second.detach(), log_target=True, reduction="batchmean")
    agree = agree + F.kl_div(second, first.detach(), log_target=True, reduction="batchmean")
    loss = F.nll_loss(first, x[:, :3].argmax(1)) + agree
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
