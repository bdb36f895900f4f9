import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(5)


class TwinQ(nn.Module):
    def __init__(self):
        super().__init__()
        self.q1 = nn.Linear(4, 1)
        self.q2 = nn.Linear(4, 1)

    def forward(self, state, action):
        return self.q1(torch.cat([state, action], 1)), self.q2(torch.cat([state, action.clamp(-1, 1)], 1))


critic = TwinQ()
opt = torch.optim.Adam(critic.parameters(), lr=0.02)
for _ in range(12):
    state, action = torch.randn(32, 3), torch.randn(32, 1)
    reward = state[:, :1] - action
    a, b = critic(state, action)
    opt.zero_grad()
    (F.mse_loss(a, reward) + F.mse_loss(b, reward)).backward()
    opt.step()
print("q2 has gradient:", critic.q2.weight.grad is not None)
