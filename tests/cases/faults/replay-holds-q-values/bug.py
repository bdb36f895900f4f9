import collections
import random

import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(3)
random.seed(3)
Transition = collections.namedtuple("Transition", "state action reward value")
qnet = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.Adam(qnet.parameters())
replay = collections.deque(maxlen=5000)
for t in range(400):
    state = torch.randn(4)
    values = qnet(state)  # expect: retained-graph|wasted-graph
    action = values.argmax().item()
    replay.append(Transition(state, action, state[action].item(), values[action]))  # expect: retained-graph
    if t >= 32 and t % 4 == 0:
        states, actions, rewards, _ = zip(*random.sample(replay, 16))
        q = qnet(torch.stack(states))[range(16), actions]
        opt.zero_grad()
        F.mse_loss(q, torch.tensor(rewards)).backward()
        opt.step()
