import numpy as np
import torch
import torch.nn as nn

torch.manual_seed(3)
net = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 1))
opt = torch.optim.Adam(net.parameters())
slots = np.empty(1000, dtype=object)
for t in range(150):
    state = torch.randn(8, 4)
    error = (net(state) - state[:, :1]).abs().mean()
    slots[t] = {"state": state, "priority": error.item()}
    opt.zero_grad()
    error.backward()
    opt.step()
print(max(s["priority"] for s in slots[:150]))
