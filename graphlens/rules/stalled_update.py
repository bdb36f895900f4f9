"""A parameter has a gradient, but its update is too small to change it.

In bfloat16, a weight near 1 moves only by steps of about 0.4%. Anything less rounds away, in every update.

graphlens compares a sample of each parameter before and after traced updates. It stays quiet for a learning
rate that is zero or still warming up, for the last 5% of a run, where a schedule may anneal it, for skipped steps,
for gradients that are only rounding noise, and for a fit that has converged.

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

from collections import defaultdict
from collections.abc import Iterator

from graphlens.analysis.process import LeafMask, Process, leaves_in, mask_of, union
from graphlens.analysis.recurrence import recurring
from graphlens.analysis.training import Training
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import verb
from graphlens.trace.records import Applied

SEVERITY = Severity.WARNING
NEARLY_ALL = 0.9
ANNEALING_SHARE = 0.05


def check(process: Process) -> Iterator[Finding]:
    by_optimizer: dict[int, list[Applied]] = defaultdict(list)
    for applied in process.all(Applied):
        by_optimizer[applied.optimizer].append(applied)
    for optimizer, updates in by_optimizer.items():
        suspects = leaves_in(union(process.leaf_sets[each.stalled] for each in updates))
        stalls = {leaf: found for leaf in suspects if (found := _stalls(process, updates, 1 << leaf))}
        leaves = mask_of(stalls)
        holding = process.ask(Training).optimizers.get(optimizer)
        if leaves and holding:
            names, amount = process.describe(leaves)
            longest = max(stalls.values(), key=len)
            times = f"{len(longest)} traced updates"
            yield Finding(
                f"{names} {verb(names, 'have')} a gradient, but the update rounds away ({amount}, {times})",
                process.places.of(longest[0].stack),
                "this leaves them unchanged",
                "keep the weights in float32 and use autocast, or raise the learning rate.",
                [Related(process.places.of(holding.record.stack), "the optimizer is built here")],
                leaves=leaves,
            )


def _stalls(process: Process, updates: list[Applied], leaf: LeafMask) -> list[Applied]:
    checked = [each for each in updates if process.leaf_sets[each.checked] & leaf]
    stalls, _ = recurring(checked, lambda each: process.leaf_sets[each.stalled] & leaf, NEARLY_ALL)
    return stalls if stalls and not _is_near_the_end(process, stalls[0]) else []


def _is_near_the_end(process: Process, update: Applied) -> bool:
    step = max((step for step, each in process.passes.items() if each.at < update.at), default=0)
    return bool(step) and step > (1 - ANNEALING_SHARE) * process.steps[-1].index
