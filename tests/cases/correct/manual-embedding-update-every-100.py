import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(3)
table = torch.randn(10, 4, requires_grad=True)
head = nn.Linear(4, 2)
opt = torch.optim.SGD(head.parameters(), lr=0.05)
for step in range(1, 3001):
    ids = torch.randint(10, (8,))
    opt.zero_grad()
    F.cross_entropy(head(table[ids]), ids % 2).backward()
    opt.step()
    if step % 100 == 0:
        with torch.no_grad():
            table -= 0.01 * table.grad
        table.grad = None
