import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(42)


class Segmented(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.query, self.out = nn.Embedding(9, 6), nn.Linear(6, 6), nn.Linear(6, 9)
        self.memory = torch.zeros(0, 6)

    def forward(self, ids):
        h = self.embed(ids)
        context = torch.cat([self.memory, h])
        self.memory = context[-8:].detach()
        return self.out(h + (self.query(h) @ context.T).softmax(-1) @ context)


net = Segmented()
opt = torch.optim.Adam(net.parameters(), lr=0.02)
for ids in torch.randint(9, (12, 4)):
    loss = F.cross_entropy(net(ids), (ids + 1) % 9)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
