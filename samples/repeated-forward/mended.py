import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 4))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

for _ in range(20):
    batch = torch.randn(64, 8)
    logits = model(batch)
    guesses = logits.argmax(1)
    optimizer.zero_grad()
    nn.functional.cross_entropy(logits, guesses).backward()
    optimizer.step()
