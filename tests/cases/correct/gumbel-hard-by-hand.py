import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(35)


def pick(logits):
    noise = -torch.empty_like(logits).exponential_().log()
    soft = (logits + noise).softmax(-1)
    hard = F.one_hot(soft.argmax(-1), logits.shape[-1]).float()
    return hard - soft.detach() + soft


speaker, listener = nn.Linear(4, 5), nn.Linear(5, 4)
optimizers = [torch.optim.Adam(m.parameters(), lr=0.03) for m in (speaker, listener)]
for _ in range(12):
    meaning = torch.randint(4, (16,))
    loss = F.cross_entropy(listener(pick(speaker(torch.eye(4)[meaning]))), meaning)
    loss.backward()
    for opt in optimizers:
        opt.step()
        opt.zero_grad()
print(f"{loss.item():.4f}")
