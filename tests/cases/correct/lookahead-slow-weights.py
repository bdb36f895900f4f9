import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(50)


class Lookahead:
    def __init__(self, inner):
        self.inner, self.count = inner, 0
        self.fast = [p.data for group in inner.param_groups for p in group["params"]]
        self.slow = [p.clone() for p in self.fast]

    def step(self):
        self.inner.step()
        self.count += 1
        if self.count % 3 == 0:
            for fast, slow in zip(self.fast, self.slow):
                slow.add_(fast - slow, alpha=0.5)
                fast.copy_(slow)


net = nn.Linear(4, 2)
opt = Lookahead(torch.optim.SGD(net.parameters(), lr=0.1))
for _ in range(12):
    x = torch.randn(16, 4)
    net.zero_grad()
    loss = F.mse_loss(net(x), x[:, :2])
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
