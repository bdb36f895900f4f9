import torch
from torch import nn

torch.manual_seed(98)


class Policy:
    def __init__(self):
        self.net = nn.Sequential(nn.Linear(5, 32), nn.Tanh(), nn.Linear(32, 3))

    def loss(self, obs, action, advantage):
        logp = self.net(obs).log_softmax(1)
        gain = (logp.gather(1, action) * advantage).mean()
        probs = logp.exp()
        return -gain + 0.01 * (probs * logp).sum(1).mean()


policy = Policy()
opt = torch.optim.Adam(policy.net.parameters(), lr=0.01)
for _ in range(10):
    loss = policy.loss(torch.randn(20, 5), torch.randint(3, (20, 1)), torch.randn(20, 1))
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
