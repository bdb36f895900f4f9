import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(25)


class Camera(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(3))

    def forward(self, raw):
        linear = raw * self.gain
        return (linear + 1e-4) ** (1 / 2.2)


camera = Camera()
opt = torch.optim.Adam(camera.parameters(), lr=0.01)
for step in range(10):
    raw = torch.rand(16, 3) + 0.01
    if step >= 5:
        raw[:2] = 0
    opt.zero_grad()
    F.mse_loss(camera(raw), raw.sqrt()).backward()
    opt.step()
print(f"{camera.gain.detach().sum():.4f}")
