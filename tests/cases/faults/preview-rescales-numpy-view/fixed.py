import numpy as np
import torch

torch.manual_seed(49)


def preview(image):
    pixels = image.detach().numpy().copy()
    pixels *= 2
    pixels -= 1
    return float(np.abs(pixels).max())


canvas = torch.zeros(6, 6, requires_grad=True)
goal = torch.rand(6, 6)
opt = torch.optim.SGD([canvas], lr=5.0)
for _ in range(8):
    image = canvas.sigmoid()
    loss = (image - goal).square().mean()
    contrast = preview(image)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f} {contrast:.4f}")
