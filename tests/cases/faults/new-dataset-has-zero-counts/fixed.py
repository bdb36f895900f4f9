import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
model = nn.Linear(4, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(1800):
    counts = torch.randint(1 if step < 1200 else 0, 9, (8, 1)).float()
    rate = F.softplus(model(torch.randn(8, 4)))
    ratio = (counts.clamp_min(1) / rate).log()
    loss = (torch.where(counts > 0, counts * ratio, 0.0) + rate - counts).mean()
    (loss / 4).backward()
    if step % 4 == 3:
        opt.step()
        opt.zero_grad()
