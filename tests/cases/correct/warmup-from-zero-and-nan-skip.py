import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(14)
net = nn.Linear(4, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
schedule = torch.optim.lr_scheduler.LambdaLR(opt, lambda k: min(1.0, max(0, k - 3) / 4))
skipped = 0
for step in range(14):
    x = torch.randn(12, 4)
    if step in (6, 9):
        x[0, 0] = float("nan")
    opt.zero_grad()
    F.mse_loss(net(x), x[:, 1:2]).backward()
    if not torch.isfinite(nn.utils.clip_grad_norm_(net.parameters(), 1.0)):
        skipped += 1
        continue
    opt.step()
    schedule.step()
print(skipped, f"{net.weight.detach().norm():.4f}")
