import torch
import torch.nn as nn

torch.manual_seed(3)
net = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 3))
params = list(net.parameters())
fisher = [torch.zeros_like(p) for p in params]
for x in torch.randn(120, 8):
    logp = net(x).log_softmax(0).max()
    grads = torch.autograd.grad(logp, params, create_graph=True)  # expect: retained-graph|wasted-graph
    for f, g in zip(fisher, grads):
        f += g.square() / 120  # expect: retained-graph
print(sum(f.sum().item() for f in fisher))
