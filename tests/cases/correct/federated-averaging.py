import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(31)


def client_update(weights, x):
    local = nn.Linear(3, 1)
    local.load_state_dict(weights)
    opt = torch.optim.SGD(local.parameters(), lr=0.1)
    for batch in x.split(8):
        opt.zero_grad()
        F.mse_loss(local(batch), batch.sum(1, keepdim=True)).backward()
        opt.step()
    return local.state_dict()


server = nn.Linear(3, 1)
for _ in range(4):
    replies = [client_update(server.state_dict(), x) for x in torch.randn(3, 16, 3)]
    server.load_state_dict({k: torch.stack([r[k] for r in replies]).mean(0) for k in replies[0]})
print(f"{server.weight.detach().sum():.4f}")
