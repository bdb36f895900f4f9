import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(39)


def constrain(layer, limit=0.3):
    layer.weight.data.clamp_(-limit, limit)  # expect: silent-mutation


first, second = nn.Linear(4, 4), nn.Linear(4, 1)
opt = torch.optim.SGD([*first.parameters(), *second.parameters()], lr=0.1)
for x in torch.randn(12, 16, 4):
    loss = F.mse_loss(second(first(x).tanh()), 3 * x[:, :1])
    constrain(second)  # expect: silent-mutation
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{first.weight.detach().norm():.4f}")
