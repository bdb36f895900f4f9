import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(8)


class Miner:
    def __init__(self, embed, pool):
        self.embed, self.pool = embed, pool

    @torch.no_grad()
    def hardest(self, anchors):
        keys = self.embed(self.pool)
        return self.pool[(anchors.detach() @ keys.T).argmax(1)]


embed = nn.Sequential(nn.Linear(8, 48), nn.ReLU(), nn.Linear(48, 6))
miner = Miner(embed, torch.randn(400, 8))
opt = torch.optim.SGD(embed.parameters(), lr=0.05)
for _ in range(10):
    x = torch.randn(8, 8)
    anchors = embed(x)
    negatives = miner.hardest(anchors)
    loss = F.triplet_margin_loss(anchors, embed(x + 0.1), embed(negatives), margin=3.0)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
