import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(322)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def batch(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :1] - x[:, 1:2].sin()


model = mlp(4, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.1)
soup = []
for _epoch in range(6):
    for _step in range(4):
        x, y = batch()
        opt.zero_grad()
        F.mse_loss(model(x), y).backward()
        opt.step()
    soup.append({k: v.cpu() for k, v in model.state_dict().items()})  # expect: aliased-snapshot
model.load_state_dict({k: torch.stack([s[k] for s in soup]).mean(0) for k in soup[0]})
print(torch.equal(soup[0]["0.weight"], soup[-1]["0.weight"]))
