import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(93)


class Cautious:
    def __init__(self):
        self.net = nn.Linear(3, 1)
        self.opt = torch.optim.SGD(self.net.parameters(), lr=0.1)

    def attempt(self, x, y, rate):
        self.backup = dict(self.net.state_dict())  # expect: aliased-snapshot
        self.opt.param_groups[0]["lr"] = rate
        before = F.mse_loss(self.net(x), y)
        self.opt.zero_grad()
        before.backward()
        self.opt.step()
        with torch.no_grad():
            worse = F.mse_loss(self.net(x), y) > before
        if worse:
            self.net.load_state_dict(self.backup)


model = Cautious()
for rate, x in zip([0.1, 0.1, 5.0] * 3, torch.randn(9, 20, 3)):
    model.attempt(x, x[:, :1], rate)
print(f"{model.net.weight.detach().norm():.4f}")
