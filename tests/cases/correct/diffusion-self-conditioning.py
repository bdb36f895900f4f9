import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(21)
denoiser = nn.Sequential(nn.Linear(6, 16), nn.SiLU(), nn.Linear(16, 3))
opt = torch.optim.Adam(denoiser.parameters(), lr=0.01)
for step in range(12):
    clean = torch.randn(16, 3).sign()
    noisy = clean + 0.5 * torch.randn_like(clean)
    hint = torch.zeros_like(clean)
    if step % 2:
        with torch.no_grad():
            hint = denoiser(torch.cat([noisy, hint], 1))
    loss = F.mse_loss(denoiser(torch.cat([noisy, hint], 1)), clean)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
