import torch
from torch import nn

torch.manual_seed(0)
model = nn.LayerNorm(32, bias=False, dtype=torch.bfloat16)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

for _ in range(20):
    batch = torch.randn(64, 32, dtype=model.weight.dtype)
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()  # the fault
