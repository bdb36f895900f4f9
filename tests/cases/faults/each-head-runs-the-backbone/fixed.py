import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(19)


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = nn.Sequential(nn.Conv1d(2, 8, 3), nn.ReLU(), nn.Flatten())
        self.kind, self.place = nn.Linear(48, 3), nn.Linear(48, 1)

    def forward(self, wave):
        features = self.backbone(wave)
        kind = self.kind(features)
        place = self.place(features)
        return kind, place


net = Detector()
opt = torch.optim.SGD(net.parameters(), lr=0.05)
for wave in torch.randn(10, 12, 2, 8):
    kind, place = net(wave)
    loss = F.cross_entropy(kind, wave[:, 0, :3].argmax(1)) + F.mse_loss(place, wave[:, 1, :1])
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
