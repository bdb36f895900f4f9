import torch
from torch import nn

torch.manual_seed(34)
net = nn.Linear(4, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for batch in torch.randn(6, 5, 4):
    sums = [torch.zeros_like(p) for p in net.parameters()]
    for row in batch:
        net.zero_grad()
        (net(row) - row[0]).square().sum().backward()
        nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        for total, p in zip(sums, net.parameters()):
            total += p.grad
    for total, p in zip(sums, net.parameters()):
        p.grad = (total + 0.1 * torch.randn_like(total)) / len(batch)
    opt.step()
print(f"{net.weight.detach().norm():.4f}")
