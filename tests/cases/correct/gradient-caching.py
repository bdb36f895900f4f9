import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(323)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 16), nn.Tanh(), nn.Linear(16, n_out))


enc = nn.Sequential(nn.Dropout(0.1), mlp(4, 6))
opt = torch.optim.Adam(enc.parameters())
for _step in range(8):
    x = torch.randn(16, 4)
    chunks, states, reps = torch.cat([x, x + 0.1]).split(8), [], []
    with torch.no_grad():
        for chunk in chunks:
            states.append(torch.get_rng_state())
            reps.append(enc(chunk))
    z = torch.cat(reps).requires_grad_()
    loss = F.cross_entropy(z[:16] @ z[16:].T, torch.arange(16))
    loss.backward()
    opt.zero_grad()
    for chunk, state, cached in zip(chunks, states, z.grad.split(8)):
        torch.set_rng_state(state)
        (enc(chunk) * cached).sum().backward()
    opt.step()
print(f"{loss.item():.4f}")
