import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(64)
enc, dec = nn.Linear(6, 3), nn.Linear(3, 6)
book = nn.Parameter(torch.randn(8, 3))
opt = torch.optim.Adam([*enc.parameters(), *dec.parameters(), book], lr=0.02)
for _ in range(12):
    x = torch.randn(24, 6)
    z = enc(x)
    with torch.no_grad():
        nearest = torch.cdist(z, book).argmin(1)
    code = book[nearest]
    loss = F.mse_loss(dec(z + (code - z).detach()), x)
    loss = loss + F.mse_loss(code, z.detach()) + 0.25 * F.mse_loss(z, code.detach())
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
