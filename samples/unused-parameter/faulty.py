import torch
from torch import nn

torch.manual_seed(0)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(8, 32)
        self.middle = nn.Linear(32, 32)
        self.head = nn.Linear(32, 1)

    def forward(self, batch):
        return self.head(self.stem(batch).relu())


model = Net()
optimizer = torch.optim.Adam(model.parameters())  # the fault
for _ in range(20):
    optimizer.zero_grad()
    model(torch.randn(64, 8)).square().mean().backward()
    optimizer.step()
