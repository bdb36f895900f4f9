import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(36)
layers = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 6), nn.Tanh(), nn.Linear(6, 1))
layers.requires_grad_(False)
opt = torch.optim.Adam(layers.parameters(), lr=0.01)
for stage in (4, 2, 0):
    layers[stage].requires_grad_(True)
    for _ in range(6):
        x = torch.randn(16, 4)
        loss = F.mse_loss(layers(x), x[:, :1].sin())
        opt.zero_grad()
        loss.backward()
        opt.step()
    print(stage, f"{loss.item():.4f}")
