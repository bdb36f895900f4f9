import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(54)


class Pool(nn.Module):
    def __init__(self):
        super().__init__()
        self.score = nn.Linear(5, 1, bias=False)
        self.out = nn.Linear(5, 2)

    def forward(self, frames):
        weights = self.score(frames).softmax(dim=1)
        return self.out((weights * frames).sum(1))


net = Pool()
opt = torch.optim.SGD(net.parameters(), lr=0.05)
for _ in range(10):
    frames = torch.randn(8, 4, 5)
    net.zero_grad()
    F.cross_entropy(net(frames), (frames[:, 0, 0] > 0).long()).backward()
    opt.step()
print(f"score gradient {net.score.weight.grad.norm():.4f}")
