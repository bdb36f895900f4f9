import torch
from torch import nn

torch.manual_seed(57)
hyper = nn.Sequential(nn.Linear(3, 4), nn.Tanh())
opt = torch.optim.SGD(hyper.parameters(), lr=0.1)


def update(task, support, query):
    w = hyper(task)
    opt.zero_grad()
    (support @ w - support[:, 0]).square().mean().backward(retain_graph=True)
    (query @ w - query[:, 0]).abs().mean().backward()
    opt.step()


for _ in range(8):
    update(torch.randn(3), torch.randn(8, 4), torch.randn(8, 4))
print(f"{hyper[0].weight.detach().norm():.4f}")
