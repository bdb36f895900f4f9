import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(13)


def make_optimizer(net):
    named = dict(net.named_parameters())
    decayed = [p for n, p in named.items() if n.endswith("weight")]
    plain = [p for n, p in named.items() if n.endswith("biases")]  # expect: untrained-parameter
    groups = [{"params": decayed}, {"params": plain, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, lr=0.03)  # expect: untrained-parameter


net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
opt = make_optimizer(net)
for _ in range(12):
    x = torch.randn(16, 4)
    net.zero_grad()
    F.mse_loss(net(x), x[:, :1] + 3).backward()
    opt.step()
print(f"{net[2].bias.item():.4f}")
