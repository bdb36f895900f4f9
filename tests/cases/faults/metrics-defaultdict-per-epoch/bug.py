import collections

import torch

torch.manual_seed(25)


def epoch(weights, batches):
    log = collections.defaultdict(list)
    for x in batches:
        fit = ((x @ weights).tanh() - x[:, :2]).square().mean()
        size = weights.square().mean()
        (fit + 0.1 * size).backward()
        weights.data.add_(weights.grad, alpha=-0.1)
        weights.grad.zero_()
        for key, value in (("fit", fit), ("size", size)):
            log[key].append(value)  # expect: retained-graph
    with torch.no_grad():
        return {key: round(torch.stack(seen).mean().item(), 4) for key, seen in log.items()}


weights = torch.randn(8, 2, requires_grad=True)
for _ in range(3):
    print(epoch(weights, torch.randn(15, 32, 8)))
