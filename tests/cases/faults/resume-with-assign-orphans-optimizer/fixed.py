import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(6, 8), nn.ReLU(), nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
checkpoint = None
for epoch in range(18):
    if epoch == 12:
        model.load_state_dict(checkpoint)
    for _ in range(100):
        x = torch.randn(8, 6)
        loss = F.mse_loss(model(x), x[:, :1])
        model.zero_grad()
        loss.backward()
        opt.step()
    if epoch == 9:
        checkpoint = copy.deepcopy(model.state_dict())
