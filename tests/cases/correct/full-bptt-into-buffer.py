import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)
cell, head = nn.GRUCell(2, 8), nn.Linear(8, 2)
opt = torch.optim.Adam([*cell.parameters(), *head.parameters()])
for seq in torch.randn(3, 400, 2, 2):
    h, outputs = None, torch.zeros(400, 2, 2)
    for t, x in enumerate(seq):
        h = cell(x, h)
        outputs[t] = head(h)
    opt.zero_grad()
    F.mse_loss(outputs, seq.roll(1, 0)).backward()
    opt.step()
