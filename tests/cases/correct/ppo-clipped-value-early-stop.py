import torch
from torch import nn

torch.manual_seed(304)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


net = mlp(4, 3)
opt = torch.optim.Adam(net.parameters())
for _rollout in range(4):
    s = torch.randn(32, 4)
    with torch.no_grad():
        old = net(s)
        a = torch.multinomial(old[:, :2].softmax(1), 1)
        old_logp = old[:, :2].log_softmax(1).gather(1, a)
        ret = (a == (s[:, :1] > 0)).float()
    for rows in torch.cat([torch.randperm(32) for _ in range(2)]).split(16):
        out, v0 = net(s[rows]), old[rows, 2:]
        ratio = (out[:, :2].log_softmax(1).gather(1, a[rows]) - old_logp[rows]).exp()
        adv, v = ret[rows] - v0, out[:, 2:]
        clipped = v0 + (v - v0).clamp(-0.2, 0.2)
        loss = -torch.min(ratio * adv, ratio.clamp(0.8, 1.2) * adv).mean()
        loss += torch.max((v - ret[rows]) ** 2, (clipped - ret[rows]) ** 2).mean()
        opt.zero_grad()
        loss.backward()
        opt.step()
        if (ratio.detach() - 1 - ratio.detach().log()).mean() > 0.02:
            break
print(f"{loss.item():.4f}")
