import copy

import torch
from torch import nn

torch.manual_seed(342)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


policy = mlp(4, 3)
reference = copy.deepcopy(policy)
opt = torch.optim.Adam(policy.parameters())
for _step in range(15):
    prompt, answer = labelled()
    logits = policy(prompt).log_softmax(1)
    group = torch.multinomial(logits.detach().exp(), 6, replacement=True)
    reward = (group == answer[:, None]).float()
    advantage = (reward - reward.mean(1, keepdim=True)) / (reward.std(1, keepdim=True) + 1e-4)
    logp = logits.gather(1, group)
    with torch.inference_mode():
        ref = reference(prompt).log_softmax(1).gather(1, group)
    kl = (ref - logp).exp() - (ref - logp) - 1
    loss = (0.04 * kl - (logp - logp.detach()).exp() * advantage).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"{loss.item():.4f}")
