import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(339)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


scene = mlp(2, 4)
denoiser = mlp(4, 4).requires_grad_(False)
opt = torch.optim.Adam(scene.parameters())
for _step in range(15):
    image = scene(torch.randn(8, 2))
    with torch.no_grad():
        noise = torch.randn_like(image)
        direction = denoiser(0.8 * image + 0.6 * noise) - noise
    loss = 0.5 * F.mse_loss(image, (image - direction).detach(), reduction="sum")
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
