import torch
import torch.nn as nn

torch.manual_seed(3)


class Concordance(nn.Module):
    def __init__(self):
        super().__init__()
        self.pairs = torch.zeros(0, 2)

    def forward(self, pred, target):
        self.pairs = torch.cat([self.pairs, torch.cat([pred, target], 1)])

    def compute(self):
        pairs, self.pairs = self.pairs, torch.zeros(0, 2)
        return torch.corrcoef(pairs.T)[0, 1]


net, metric = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 1, bias=False)), Concordance()
opt = torch.optim.Adam(net.parameters())
for _epoch in range(4):
    for x in torch.randn(60, 8, 4):
        metric(net(x), x[:, :1])
    opt.zero_grad()
    (-metric.compute()).backward()
    opt.step()
