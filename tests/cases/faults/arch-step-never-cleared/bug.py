import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
ops = nn.ModuleList(nn.Linear(5, 1) for _ in range(2))
alpha = torch.zeros(2, requires_grad=True)
ow, oa = torch.optim.SGD(ops.parameters(), 0.02), torch.optim.SGD([alpha], 0.01)


def loss_at(a):
    x = torch.randn(8, 5)
    w = a.softmax(0)
    return F.mse_loss(w[0] * ops[0](x) + w[1] * ops[1](x), x[:, :1])


for _epoch in range(10):
    for _ in range(85):
        ow.zero_grad()
        loss_at(alpha.detach()).backward()
        ow.step()
    loss_at(alpha).backward()
    oa.step()  # expect: stale-gradient
