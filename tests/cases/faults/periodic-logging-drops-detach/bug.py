import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
model = nn.Linear(6, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.02)
spread = []
for step in range(2100):
    x = torch.randn(8, 6)
    out = model(x)
    loss = F.mse_loss(out, x[:, :1].sin())
    opt.zero_grad()
    loss.backward()
    opt.step()
    if step >= 1200 and step % 50 == 0:
        out.detach()  # expect: discarded-detach
        spread.append(out.std().item())
