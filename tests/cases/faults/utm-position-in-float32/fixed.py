import torch
from torch import nn

torch.manual_seed(339)


dtype = torch.float64
origin = torch.tensor([4_500_000.0, 5_400_000.0], dtype=dtype)
beacons = origin + 100 * torch.randn(8, 2, dtype=dtype)
ranges = (beacons - origin).norm(dim=1)
position = nn.Parameter(origin + 20)
opt = torch.optim.Adam([position], lr=0.05)
for _step in range(40):
    loss = ((beacons - position).norm(dim=1) - ranges).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}", (position.detach() - origin).tolist())
