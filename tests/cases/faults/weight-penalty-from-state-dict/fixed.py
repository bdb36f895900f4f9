import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(69)


def ridge(net):
    tensors = net.parameters()
    return sum(t.square().sum() for t in tensors)


def main():
    net = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 1))
    opt = torch.optim.SGD(net.parameters(), lr=0.05)
    x, y = torch.randn(32, 5), torch.randn(32, 1)
    for _ in range(12):
        loss = F.mse_loss(net(x), y) + 0.2 * ridge(net)
        opt.zero_grad()
        loss.backward()
        opt.step()
    print(f"norm {net[0].weight.detach().norm():.4f}")


main()
