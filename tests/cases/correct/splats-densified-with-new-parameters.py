import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(343)


grid = torch.linspace(-2, 2, 32)[:, None]
target = (-grid.square()).exp()[:, 0]
means = nn.Parameter(torch.randn(3))
opt = torch.optim.Adam([means])
pull = torch.zeros(3)
for step in range(24):
    screen = means * 1.0
    screen.retain_grad()
    loss = F.mse_loss(0.3 * (-4 * (grid - screen) ** 2).exp().sum(1), target)
    opt.zero_grad()
    loss.backward()
    opt.step()
    pull += screen.grad.abs()
    if step in (7, 15):
        state = opt.state.pop(means)
        means = nn.Parameter(torch.cat([means.data, means.data[pull.argmax()][None] + 0.1]))
        for key in ("exp_avg", "exp_avg_sq"):
            state[key] = F.pad(state[key], (0, 1))
        opt.param_groups[0]["params"], opt.state[means] = [means], state
        pull = torch.zeros(len(means))
print(f"{loss.item():.4f}")
