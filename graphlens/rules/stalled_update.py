"""A parameter has a gradient, but its update is too small to change it.

In bfloat16, a weight near 1 moves only by steps of about 0.4%. Anything less rounds away, in every update.

graphlens compares a sample of each parameter before and after traced updates. It stays quiet for a learning
rate that is zero or still warming up, for skipped steps, and for gradients that are only rounding noise.

```diff
-model = nn.LayerNorm(32, bias=False, dtype=torch.bfloat16)
+model = nn.LayerNorm(32, bias=False)
 optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

 for _ in range(20):
     batch = torch.randn(64, 32, dtype=model.weight.dtype)
     optimizer.zero_grad()
     model(batch).square().mean().backward()
     optimizer.step()  # <-
```
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from graphlens.analysis.process import Process, leaves_in, mask_of
from graphlens.analysis.training import Training
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import verb
from graphlens.trace.records import Applied

SEVERITY = Severity.WARNING
FEWEST_TIMES = 2
NEARLY_ALL = 0.9


def check(process: Process) -> Iterator[Finding]:
    by_optimizer: dict[int, list[Applied]] = defaultdict(list)
    for applied in process.all(Applied):
        if applied.stalled or applied.optimizer in by_optimizer:
            by_optimizer[applied.optimizer].append(applied)
    for optimizer, updates in by_optimizer.items():
        checked = Counter(leaf for each in updates for leaf in leaves_in(process.leaf_sets[each.checked]))
        stalled = Counter(leaf for each in updates for leaf in leaves_in(process.leaf_sets[each.stalled]))
        leaves = mask_of(
            leaf for leaf, times in stalled.items() if times >= max(FEWEST_TIMES, NEARLY_ALL * checked[leaf])
        )
        holding = process.ask(Training).optimizers.get(optimizer)
        if leaves and holding:
            names, amount = process.describe(leaves)
            times = f"{max(stalled.values())} traced updates"
            yield Finding(
                f"{names} {verb(names, 'have')} a gradient, but the update rounds away ({amount}, {times})",
                process.places.of(updates[0].stack),
                "this leaves them unchanged",
                "keep the weights in float32 and use autocast, or raise the learning rate.",
                [Related(process.places.of(holding.record.stack), "the optimizer is built here")],
                leaves=leaves,
            )
