import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(84)


class Monitor:
    def __init__(self):
        self.means = []

    def watch(self, tensor):
        self.means.append(tensor.detach_().mean().item())  # expect: late-detach


front, back = nn.Linear(4, 6), nn.Linear(6, 1)
opt = torch.optim.SGD([*front.parameters(), *back.parameters()], lr=0.1)
monitor = Monitor()
for x in torch.randn(10, 12, 4):
    hidden = front(x).sigmoid()
    loss = F.mse_loss(back(hidden), x[:, :1])
    monitor.watch(hidden)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{monitor.means[-1]:.4f}")
