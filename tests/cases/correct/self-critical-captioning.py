import torch
from torch import nn

torch.manual_seed(330)


emb, cell, out = nn.Embedding(5, 4), nn.GRUCell(4, 4), nn.Linear(4, 5)
drop = nn.Dropout(0.1)
net = nn.ModuleList([emb, cell, out, drop])
opt = torch.optim.Adam(net.parameters())


def decode(h, greedy):
    token, logp, reward = torch.zeros(len(h), dtype=torch.long), 0, 0
    for t in range(3):
        h = cell(drop(emb(token) + h), drop(h))
        dist = torch.distributions.Categorical(logits=out(h))
        token = dist.logits.argmax(1) if greedy else dist.sample()
        logp, reward = logp + dist.log_prob(token), reward + (token == t).float()
    return logp, reward


for _step in range(10):
    image = torch.randn(16, 4)
    net.eval()
    with torch.no_grad():
        _, baseline = decode(image, greedy=True)
    net.train()
    logp, reward = decode(image, greedy=False)
    loss = -((reward - baseline) * logp).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
