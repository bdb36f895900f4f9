import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(49)
encoder, decoder = nn.Linear(5, 3), nn.Linear(3, 5)
whole = nn.Sequential(encoder, nn.Tanh(), decoder)
optimizers = [torch.optim.SGD(m.parameters(), lr=0.1) for m in (encoder, decoder)]


def apply_updates():
    for opt in optimizers:
        opt.step()  # expect: stale-gradient
        whole.zero_grad()  # expect: stale-gradient


start = decoder.weight.detach().clone()
for x in torch.randn(12, 16, 5):
    F.mse_loss(whole(x), x).backward()
    apply_updates()
print("decoder moved:", not torch.equal(start, decoder.weight))
