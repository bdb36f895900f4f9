import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(64)


def steps(net, opt, count):
    for _ in range(count):
        x = torch.randn(16, 6)
        score = net(x).squeeze(1)
        opt.zero_grad()
        F.binary_cross_entropy_with_logits(score, (x[:, 0] > 0).float()).backward()
        opt.step()
        yield score.detach()


net = nn.Sequential(nn.Linear(6, 24), nn.ReLU(), nn.Linear(24, 1))
opt = torch.optim.Adam(net.parameters(), lr=0.01)
scores = torch.empty(0)
for batch_scores in steps(net, opt, 30):
    scores = torch.cat([scores, batch_scores])
print(f"{(scores > 0).float().mean():.4f}", scores.requires_grad)
