import collections

import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)
net = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 8))
opt = torch.optim.Adam(net.parameters())
for micro_batches in torch.randn(4, 48, 4, 8):
    in_flight = collections.deque(F.mse_loss(net(x), x) for x in micro_batches)
    weights = torch.stack([loss.detach() for loss in in_flight]).softmax(0)
    opt.zero_grad()
    for weight in weights:
        in_flight.popleft().backward(weight)
    opt.step()
