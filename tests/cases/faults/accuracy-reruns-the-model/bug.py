import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(64)
net = nn.Sequential(nn.Linear(6, 48), nn.ReLU(), nn.Linear(48, 3))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


def step(x, y):
    logits = net(x)
    opt.zero_grad()
    F.cross_entropy(logits, y).backward()
    with torch.no_grad():
        hits = (net(x).argmax(1) == y).sum().item()  # expect: repeated-forward
    opt.step()
    return hits


print(sum(step(x, x[:, :3].argmax(1)) for x in torch.randn(12, 24, 6)))
