import torch
from torch import nn

torch.manual_seed(305)


def labelled(n=16):
    x = torch.randn(n, 4)
    return x, x[:, :3].argmax(1)


def flat_grad(value, **options):
    return torch.cat([g.flatten() for g in torch.autograd.grad(value, params, **options)])


policy = nn.Linear(4, 3)
params = list(policy.parameters())
for _update in range(4):
    s, best = labelled(32)
    logp = policy(s).log_softmax(1)
    old = logp.detach()
    a = torch.multinomial(old.exp(), 1)
    advantage = (a[:, 0] == best).float() - 0.33
    loss = ((logp - old).gather(1, a).exp()[:, 0] * advantage).mean()
    g = flat_grad(loss, retain_graph=True)
    kl_grad = flat_grad((old.exp() * (old - logp)).sum(1).mean(), create_graph=True)
    x, r, p = torch.zeros_like(g), g.clone(), g.clone()
    for i in range(4):
        fp = flat_grad(kl_grad @ p, retain_graph=i < 3) + 0.1 * p
        rr = r @ r
        alpha = rr / (p @ fp)
        x, r = x + alpha * p, r - alpha * fp
        p = r + (r @ r) / rr * p
    start = nn.utils.parameters_to_vector(params).detach()
    nn.utils.vector_to_parameters(start + (0.02 / (x @ g)).sqrt() * x, params)
print(f"{loss.item():.4f}")
