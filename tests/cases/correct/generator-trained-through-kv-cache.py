import torch
import torch.nn as nn

torch.manual_seed(3)
embed, qkv, out = nn.Linear(8, 8), nn.Linear(8, 24), nn.Linear(8, 8)
opt = torch.optim.Adam(nn.ModuleList([embed, qkv, out]).parameters())
for _ in range(4):
    keys = values = torch.zeros(0, 8)
    token = torch.randn(1, 8)
    for _ in range(80):
        q, k, v = qkv(embed(token)).chunk(3, 1)
        keys, values = torch.cat([keys, k]), torch.cat([values, v])
        token = token + 0.1 * out((q @ keys.T).softmax(1) @ values).tanh()
    opt.zero_grad()
    token.square().mean().backward()
    opt.step()
