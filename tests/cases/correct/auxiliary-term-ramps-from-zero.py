import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(31)
net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3))
opt = torch.optim.Adam(net.parameters(), lr=0.01)
for step in range(14):
    x, spare = torch.randn(12, 4), torch.randn(12, 4)
    logits = net(spare)
    confidence, guess = logits.detach().softmax(1).max(1)
    sure = (confidence > 0.95).float()
    pseudo = (F.cross_entropy(logits, guess, reduction="none") * sure).mean()
    ramp = max(0.0, (step - 6) / 8)
    loss = F.cross_entropy(net(x), x[:, :3].argmax(1)) + ramp * pseudo
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
