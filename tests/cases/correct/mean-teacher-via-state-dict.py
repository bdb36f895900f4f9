import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(303)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


student = mlp(4, 3)
teacher = copy.deepcopy(student)
for p in teacher.parameters():
    p.detach_()
live, average = student.state_dict(), teacher.state_dict()
opt = torch.optim.Adam(student.parameters())
for step in range(15):
    x, y = labelled()
    logits = student(x)
    goal = teacher(x + 0.1 * torch.randn_like(x)).softmax(1)
    loss = F.cross_entropy(logits[:4], y[:4]) + step / 15 * F.mse_loss(logits.softmax(1), goal)
    opt.zero_grad()
    loss.backward()
    opt.step()
    for name, value in average.items():
        value.mul_(0.9).add_(live[name], alpha=0.1)
print(f"{loss.item():.4f}")
