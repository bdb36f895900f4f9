import torch
from torch import nn

torch.manual_seed(0)
encoder = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 4))
decoder = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 16))
optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()])

for _ in range(20):
    batch = torch.randn(64, 16)
    code = encoder(batch)
    code = code + (code.round() - code).detach()
    loss = nn.functional.mse_loss(decoder(code), batch)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
