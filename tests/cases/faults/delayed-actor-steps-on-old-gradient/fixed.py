import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
actor, critic = nn.Linear(4, 1), nn.Linear(5, 1)
opt_actor = torch.optim.SGD(actor.parameters(), lr=0.01)
opt_critic = torch.optim.SGD(critic.parameters(), lr=0.01)
for step in range(1100):
    state, action = torch.randn(8, 4), torch.randn(8, 1)
    opt_critic.zero_grad()
    F.mse_loss(critic(torch.cat([state, action], 1)), state[:, :1] + action).backward()
    opt_critic.step()
    delay = 1 if step < 600 else 3
    if step % delay == 0:
        opt_actor.zero_grad()
        (-critic(torch.cat([state, actor(state).tanh()], 1)).mean()).backward()
        opt_actor.step()
