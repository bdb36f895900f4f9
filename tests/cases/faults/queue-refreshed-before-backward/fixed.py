import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(87)


class Contrast:
    def __init__(self):
        self.encoder = nn.Linear(6, 4)
        self.queue = F.normalize(torch.randn(8, 4), dim=1)

    def loss(self, x):
        query = F.normalize(self.encoder(x), dim=1)
        key = F.normalize(x[:, :4], dim=1)
        negatives = query @ self.queue.clone().T
        self.queue.data.copy_(key)
        logits = torch.cat([(query * key).sum(1, keepdim=True), negatives], 1)
        return F.cross_entropy(logits / 0.2, torch.zeros(8, dtype=torch.long))


task = Contrast()
opt = torch.optim.SGD(task.encoder.parameters(), lr=0.05)
for _ in range(10):
    opt.zero_grad()
    task.loss(torch.randn(8, 6)).backward()
    opt.step()
print(f"{task.encoder.weight.detach().sum():.4f}")
