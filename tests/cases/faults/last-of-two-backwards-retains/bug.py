import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(55)
trunk = nn.Sequential(nn.Linear(4, 16), nn.Tanh())
depth, edges = nn.Linear(16, 1), nn.Linear(16, 1)
opt = torch.optim.SGD(nn.ModuleList([trunk, depth, edges]).parameters(), lr=0.05)


def step(x):
    shared = trunk(x)
    opt.zero_grad()
    F.mse_loss(depth(shared), x[:, :1]).backward(retain_graph=True)
    F.l1_loss(edges(shared), x[:, 1:2]).backward(retain_graph=True)  # expect: needless-retain-graph
    opt.step()


for x in torch.randn(20, 16, 4):
    step(x)
print(f"{trunk[0].weight.detach().norm():.4f}")
