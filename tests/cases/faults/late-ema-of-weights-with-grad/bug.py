import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def main():
    net = nn.Linear(8, 1)
    opt = torch.optim.SGD(net.parameters(), 0.05)
    shadow = {k: p.detach().clone() for k, p in net.named_parameters()}
    for step in range(1800):
        x = torch.randn(8, 8)
        opt.zero_grad()
        F.mse_loss(net(x), x[:, :1]).backward()
        opt.step()
        if step >= 1200 and step % 10 == 0:
            for k, p in net.named_parameters():
                shadow[k] = 0.99 * shadow[k] + 0.01 * p  # expect: retained-graph


main()
