import torch
from torch import nn

torch.manual_seed(57)


def make_table():
    table = nn.Embedding(6, 4)
    nn.init.uniform_(table.weight, 1.0, 2.0)
    return table.half()


table = make_table()
opt = torch.optim.SGD(table.parameters(), lr=1e-3)
start = table.weight.detach().clone()
for _ in range(25):
    rows = table(torch.randperm(6)).float()
    opt.zero_grad()
    (rows - torch.rand(6, 4)).square().mean().backward()
    opt.step()  # expect: stalled-update
print("moved:", not torch.equal(start, table.weight))
