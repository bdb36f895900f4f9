import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(4)


def search(decoder, target):
    z = torch.zeros(1, 3, requires_grad=True)
    opt = torch.optim.Adam([z], lr=0.1)
    frames = []
    for _ in range(20):
        picture = decoder(z)
        opt.zero_grad()
        F.mse_loss(picture, target).backward()
        opt.step()
        picture = picture.detach().cpu()
        frames.append(picture)
    return frames


decoder = nn.Sequential(nn.Linear(3, 16), nn.Sigmoid()).requires_grad_(False)
print(sum(f.requires_grad for f in search(decoder, torch.rand(1, 16))))
