import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(71)
q = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 3))
opt = torch.optim.Adam(q.parameters(), lr=0.01)


def act(observations):
    return q(observations).argmax(1).numpy()  # expect: wasted-graph


rng = np.random.default_rng(0)
for _ in range(10):
    obs = torch.randn(256, 8)
    actions = act(obs)  # expect: wasted-graph
    keep = rng.choice(256, 16, replace=False)
    chosen = torch.as_tensor(actions[keep])
    value = q(obs[keep]).gather(1, chosen[:, None]).squeeze(1)
    opt.zero_grad()
    F.mse_loss(value, obs[keep, 0] * (chosen - 1)).backward()
    opt.step()
print(np.bincount(actions, minlength=3))
