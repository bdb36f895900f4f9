import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(96)


class Ranker:
    def __init__(self):
        self.score = nn.Linear(5, 1, bias=False)
        self.opt = torch.optim.Adam(self.score.parameters(), lr=0.05)

    def step(self, documents, relevance):
        logp = F.log_softmax(self.score(documents), dim=1)  # expect: zero-gradient
        loss = -(relevance.softmax(0) * logp.squeeze(1)).sum()
        self.opt.zero_grad()
        loss.backward()
        self.opt.step()
        return loss.item()


ranker = Ranker()
losses = [ranker.step(docs, 2 * docs[:, 0]) for docs in torch.randn(12, 9, 5)]
print(f"{losses[-1]:.4f} {ranker.score.weight.grad.norm():.4f}")
