import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
trunk, head, aux = nn.Linear(6, 8), nn.Linear(8, 1), nn.Linear(8, 6)
opt = torch.optim.SGD([*trunk.parameters(), *head.parameters(), *aux.parameters()], lr=0.02)
for step in range(1300):
    x = torch.randn(8, 6)
    hidden = trunk(x).tanh()
    warming = step < 700
    opt.zero_grad()
    F.mse_loss(head(hidden), x[:, :1]).backward(retain_graph=True)  # expect: needless-retain-graph
    if warming:
        F.mse_loss(aux(hidden), x).backward()
    opt.step()
