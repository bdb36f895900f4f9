import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
model = nn.Linear(6, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for step in range(2000):
    if step >= 1200 and step % 20 == 0:
        slow = [p.detach().clone() for p in model.parameters()]
    x = torch.randn(8, 6)
    loss = F.mse_loss(model(x), x[:, :1].sin())
    opt.zero_grad()
    loss.backward()
    opt.step()
    if step >= 1200 and step % 20 == 19:
        with torch.no_grad():
            for p, s in zip(model.parameters(), slow):
                p.copy_(s + 0.5 * (p - s))
