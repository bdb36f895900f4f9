import torch
from torch import nn

torch.manual_seed(311)


table = nn.Embedding(30, 4)
opt = torch.optim.SGD(table.parameters(), lr=0.05)
memory = torch.zeros(8, 4)
for step in range(1350):
    ids = torch.randint(30, (8,))
    z = table(ids)
    loss = (z - table((ids + 1) % 30)).square().mean()
    if step >= 1100:
        memory = 0.5 * memory + 0.5 * z  # expect: leaked-history
        loss = loss + 0.1 * (z - memory.mean(0)).square().mean()
    opt.zero_grad()
    loss.backward(retain_graph=step >= 1100)
    opt.step()
print(f"{loss.item():.6f}")
