import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(22)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(10, 6)
        self.places = nn.Parameter(0.1 * torch.randn(5, 6))
        self.out = nn.Linear(6, 5)

    def forward(self, ids):
        return self.out(self.words(ids))


net = Tagger()
opt = torch.optim.AdamW(net.parameters(), lr=0.05)  # expect: unused-parameter
for _ in range(15):
    logits = net(torch.randint(10, (8, 5)))
    opt.zero_grad()
    F.cross_entropy(logits.flatten(0, 1), torch.arange(5).repeat(8)).backward()
    opt.step()
print(net.places.grad is None)
