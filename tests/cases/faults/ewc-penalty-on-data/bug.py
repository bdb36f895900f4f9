import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(86)


def consolidate(net):
    anchors = [p.detach().clone() for p in net.parameters()]

    def penalty():
        pairs = zip(net.parameters(), anchors)
        return sum((p.data - a).square().sum() for p, a in pairs)  # expect: dead-loss-term

    return penalty


net = nn.Linear(4, 2)
penalty = consolidate(net)
opt = torch.optim.SGD(net.parameters(), lr=0.05)
for _ in range(12):
    x = torch.randn(16, 4)
    loss = F.mse_loss(net(x), 2 * x[:, 2:]) + 2.0 * penalty()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{net.weight.detach().norm():.4f}")
