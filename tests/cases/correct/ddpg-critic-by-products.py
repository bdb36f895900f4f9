import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(40)
actor = nn.Sequential(nn.Linear(3, 1), nn.Tanh())
critic = nn.Sequential(nn.Linear(4, 12), nn.Tanh(), nn.Linear(12, 1))
slow = copy.deepcopy(critic)
a_opt, c_opt = (torch.optim.Adam(m.parameters(), lr=0.01) for m in (actor, critic))
for step in range(12):
    s, a, s2 = torch.randn(16, 3), torch.rand(16, 1), torch.randn(16, 3)
    with torch.no_grad():
        goal = -(a - s[:, :1]).abs() + 0.9 * slow(torch.cat([s2, actor(s2)], 1))
    c_opt.zero_grad()
    F.mse_loss(critic(torch.cat([s, a], 1)), goal).backward()
    c_opt.step()
    if step % 2:
        a_opt.zero_grad()
        (-critic(torch.cat([s, actor(s)], 1)).mean()).backward()
        a_opt.step()
        slow.load_state_dict(critic.state_dict())
print(f"{goal.mean():.4f}")
