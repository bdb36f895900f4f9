import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(12)
net = nn.Linear(4, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.01)
offset = torch.zeros(4)
for step in range(1, 2501):
    if step == 1001:
        offset.requires_grad_()
    x = torch.randn(8, 4)
    opt.zero_grad()
    F.mse_loss(net((x + offset).tanh()), (x[:, :1] + 1).tanh()).backward()
    opt.step()
    if step > 1000 and step % 40 == 0:
        offset.data -= 0.01 * offset.grad
        offset.grad = None
