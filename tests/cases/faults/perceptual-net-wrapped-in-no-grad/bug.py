import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(304)


def perceptual(restored, clean):
    with torch.no_grad():
        wanted = vgg(clean)
        got = vgg(restored)  # expect: dead-loss-term
    return F.l1_loss(got, wanted)


vgg = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU()).requires_grad_(False)
net = nn.Conv2d(1, 1, 3, padding=1)
opt = torch.optim.Adam(net.parameters(), lr=1e-2)
for _step in range(12):
    clean = torch.rand(4, 1, 8, 8)
    restored = net(clean + 0.1 * torch.randn_like(clean))
    loss = F.mse_loss(restored, clean) + 0.5 * perceptual(restored, clean)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
