import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(315)


critic = nn.Sequential(
    nn.utils.spectral_norm(nn.Linear(4, 8)),
    nn.LeakyReLU(0.2, inplace=True),
    nn.utils.parametrizations.spectral_norm(nn.Linear(8, 2)),
)
opt = torch.optim.Adam(critic.parameters())
for _step in range(15):
    real, fake = torch.randn(16, 4) + 1, torch.randn(16, 4)
    loss = F.relu(1 - critic(real)).mean() + F.relu(1 + critic(fake)).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
