import torch
from torch import nn

torch.manual_seed(0)
cell = nn.RNNCell(4, 64)
state = torch.zeros(32, 64)

for _ in range(50):
    state = cell(torch.randn(32, 4), state.detach())
    (saliency,) = torch.autograd.grad(state.square().mean(), state)
