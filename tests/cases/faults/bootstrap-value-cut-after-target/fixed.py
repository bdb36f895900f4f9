import torch

torch.manual_seed(28)


def td_loss(v, obs, reward, following):
    ahead = (following * v).sum(1)
    ahead = ahead.detach()
    target = reward + 0.9 * ahead
    return ((obs * v).sum(1) - target).square().mean()


v = torch.zeros(4, requires_grad=True)
opt = torch.optim.SGD([v], lr=0.1)
for _ in range(12):
    obs = torch.randn(16, 4)
    opt.zero_grad()
    td_loss(v, obs, obs[:, 0], 0.8 * obs).backward()
    opt.step()
print(f"{v[0].item():.4f}")
