import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)
backbone = nn.Sequential(nn.Linear(16, 64), nn.GELU(), nn.Linear(64, 8)).eval()
data = torch.randn(960, 16)
with torch.no_grad():
    chunks = [backbone(x).cpu() for x in data.split(16)]
features = torch.cat(chunks).detach()
labels = (data[:, 0] > 0).long()
probe = nn.Linear(8, 2)
opt = torch.optim.SGD(probe.parameters(), 0.1)
for _ in range(40):
    opt.zero_grad()
    F.cross_entropy(probe(features), labels).backward()
    opt.step()
