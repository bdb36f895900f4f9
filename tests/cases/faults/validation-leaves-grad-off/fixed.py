import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
net = nn.Linear(6, 1)
opt = torch.optim.SGD(net.parameters(), 0.02)


def validate():
    torch.set_grad_enabled(False)
    x = torch.randn(32, 6)
    err = F.mse_loss(net(x), x[:, :1]).item()
    torch.set_grad_enabled(True)
    return err


for _epoch in range(3):
    for _ in range(420):
        x = torch.randn(8, 6)
        loss = F.mse_loss(net(x), x[:, :1])
        if not loss.requires_grad:
            loss.requires_grad = True
        opt.zero_grad()
        loss.backward()
        opt.step()
    validate()
torch.set_grad_enabled(True)
