import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(41)


class Party:
    def __init__(self, net):
        self.net, self.opt = net, torch.optim.SGD(net.parameters(), lr=0.1)

    def finish(self):
        self.opt.step()
        self.opt.zero_grad()


client, server = Party(nn.Sequential(nn.Linear(5, 6), nn.Tanh())), Party(nn.Linear(6, 1))
for _ in range(10):
    x = torch.randn(16, 5)
    smashed = client.net(x)
    received = smashed.detach().requires_grad_()
    loss = F.mse_loss(server.net(received), x[:, :1])
    loss.backward()
    smashed.backward(received.grad)
    server.finish()
    client.finish()
print(f"{loss.item():.4f}")
