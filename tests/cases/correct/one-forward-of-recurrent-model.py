import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.GRUCell(4, 8), nn.Linear(8, 3)

    def forward(self, seq):
        h, outputs = None, []
        for x in seq:
            h = self.cell(x, h)
            outputs.append(self.head(h))
        return torch.stack(outputs)


net = Tagger()
print(net(torch.zeros(60, 1, 4)).shape)
opt = torch.optim.Adam(net.parameters())
for seq in torch.randn(8, 60, 4, 4):
    opt.zero_grad()
    F.mse_loss(net(seq), seq[..., :3]).backward()
    opt.step()
