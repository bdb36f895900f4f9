import torch
from torch import nn

torch.manual_seed(336)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


encoder, predictor = mlp(4, 6), mlp(6, 6)
opt = torch.optim.SGD([*encoder.parameters(), *predictor.parameters()], lr=0.05)
for _step in range(12):
    x = torch.randn(16, 4)
    online = predictor(encoder(x + 0.1 * torch.randn_like(x)))
    target = encoder(x + 0.1 * torch.randn_like(x)).tanh() * 2
    loss = (online - target).square().mean()
    target.detach_()  # expect: late-detach
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
