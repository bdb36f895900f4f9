import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
history = {"loss": []}

for _ in range(100):
    batch = torch.randn(64, 8)
    loss = nn.functional.mse_loss(model(batch), batch[:, :1])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history["loss"].append(loss)  # the fault
