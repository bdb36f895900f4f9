import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(98)
lm = nn.Sequential(nn.Embedding(12, 24), nn.Linear(24, 48), nn.Tanh(), nn.Linear(48, 12))
opt = torch.optim.Adam(lm.parameters(), lr=0.02)


def babble(length):
    tokens = torch.zeros(64, dtype=torch.long)
    for _ in range(length):
        tokens = torch.multinomial(lm(tokens).softmax(-1), 1).squeeze(1)  # expect: wasted-graph
    return tokens[:6].tolist()


for step in range(12):
    ids = torch.randint(12, (16,))
    opt.zero_grad()
    F.cross_entropy(lm(ids), (ids + 1) % 12).backward()
    opt.step()
    if step % 3 == 2:
        print(babble(10))  # expect: wasted-graph
