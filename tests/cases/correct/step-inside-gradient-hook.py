import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(78)
net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
optimizers = {p: torch.optim.Adam([p], lr=0.02) for p in net.parameters()}


def step_now(p):
    optimizers[p].step()
    optimizers[p].zero_grad()


for p in net.parameters():
    p.register_post_accumulate_grad_hook(step_now)
for x in torch.randn(12, 16, 4):
    loss = F.mse_loss(net(x), x[:, :1])
    loss.backward()
print(f"{loss.item():.4f}")
