import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)
net = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.Adam(net.parameters())


def predict(batches):
    for x in batches:
        yield net(x), (x[:, 0] > 0).long()


for _epoch in range(3):
    for logits, y in predict(torch.randn(25, 16, 8)):
        opt.zero_grad()
        F.cross_entropy(logits, y).backward()
        opt.step()
    with torch.no_grad():
        outputs, labels = zip(*predict(torch.randn(40, 16, 8)))
    print((torch.cat(outputs).argmax(1) == torch.cat(labels)).float().mean())
