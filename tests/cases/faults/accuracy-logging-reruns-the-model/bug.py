import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
accuracy = []
for step in range(2100):
    x = torch.randn(8, 6)
    y = (x[:, 0] > 0).long()
    logits = model(x)
    if step >= 1200 and step % 7 == 0:
        with torch.no_grad():
            predicted = model(x).argmax(1)  # expect: repeated-forward
        accuracy.append((predicted == y).float().mean().item())
    opt.zero_grad()
    F.cross_entropy(logits, y).backward()
    opt.step()
