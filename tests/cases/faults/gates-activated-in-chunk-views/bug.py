import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(79)


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(4, 8)

    def forward(self, x):
        value, gate = self.project(x).chunk(2, dim=1)
        gate = gate.sigmoid_()  # expect: inplace-conflict
        return value * gate


net = Gate()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for x in torch.randn(10, 12, 4):
    loss = F.mse_loss(net(x), x.relu())
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
