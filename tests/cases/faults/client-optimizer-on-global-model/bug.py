import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(21)


def local_training(server, x, y):
    client = copy.deepcopy(server)  # expect: untrained-parameter
    opt = torch.optim.SGD(server.parameters(), lr=0.1)  # expect: untrained-parameter
    for _ in range(12):
        client.zero_grad()
        loss = F.mse_loss(client(x), y)
        loss.backward()
        opt.step()
    return client.state_dict(), loss.item()


server = nn.Linear(4, 1)
x = torch.randn(20, 4)
weights, loss = local_training(server, x, x.sum(1, keepdim=True))
server.load_state_dict(weights)
print(f"loss {loss:.4f}")
