import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(10)


class Explained:
    def __init__(self):
        self.net = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 3))
        self.opt = torch.optim.SGD(self.net.parameters(), lr=0.1)

    def step(self, x, y):
        logits = self.net(x.requires_grad_())
        self.opt.zero_grad()
        F.cross_entropy(logits, y).backward(retain_graph=True)
        (saliency,) = torch.autograd.grad(logits[:, 0].sum(), x)
        self.opt.step()
        return saliency.abs().mean().item()


model = Explained()
for _ in range(8):
    value = model.step(torch.randn(10, 5), torch.randint(3, (10,)))
print(f"{value:.4f}")
