import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)
embed, cell, head = nn.Embedding(12, 8), nn.GRU(8, 16, batch_first=True), nn.Linear(16, 12)
opt = torch.optim.Adam(nn.ModuleList([embed, cell, head]).parameters())


@torch.no_grad()
def sample(length):
    token, hidden = torch.zeros(1, 1, dtype=torch.long), None
    for _ in range(length):
        out, hidden = cell(embed(token), hidden)
        token = torch.multinomial(head(out[0]).softmax(-1), 1)
        yield token.item()


for _epoch in range(3):
    for seq in torch.randint(12, (15, 4, 7)):
        opt.zero_grad()
        F.cross_entropy(head(cell(embed(seq[:, :-1]))[0]).transpose(1, 2), seq[:, 1:]).backward()
        opt.step()
    print(sum(sample(120)))
