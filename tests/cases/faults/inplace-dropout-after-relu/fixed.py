import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(316)


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(4, 16), nn.Linear(16, 3)
        self.drop = nn.Dropout(0.2)

    def forward(self, x):
        h = F.relu(self.fc1(x))
        h = self.drop(h)
        return self.fc2(h)


model = Classifier()
opt = torch.optim.SGD(model.parameters(), lr=0.1)
for _step in range(10):
    x, y = labelled()
    loss = F.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
