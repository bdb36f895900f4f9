"""An optimizer holds a trainable parameter that no forward pass uses.

Usually a layer was built and then left out of `forward`. It costs memory, and under
DistributedDataParallel it ends the run with "Expected to have finished reduction".

It stays quiet for frozen parameters and for experts that idle while their siblings take turns. A layer
that runs, but whose result goes into no loss, is only a note.

```diff


 class Net(nn.Module):
     def __init__(self):
         super().__init__()
         self.stem = nn.Linear(8, 32)
         self.middle = nn.Linear(32, 32)
         self.head = nn.Linear(32, 1)

     def forward(self, batch):
-        return self.head(self.stem(batch).relu())
+        return self.head(self.middle(self.stem(batch).relu()).relu())


 model = Net()
 optimizer = torch.optim.Adam(model.parameters())  # <-
 for _ in range(20):
     optimizer.zero_grad()
     model(torch.randn(64, 8)).square().mean().backward()
     optimizer.step()
```
"""

import re
from collections.abc import Iterator

from graphlens.analysis import words
from graphlens.analysis.process import LeafMask, Process, leaves_in, mask_of, union
from graphlens.analysis.starvation import feeding_some_loss, never_graded
from graphlens.analysis.training import Holding, Training
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import fails_here, verb
from graphlens.trace.crashes import CrashKind
from graphlens.trace.records import Crash, OpFlag

SEVERITY = Severity.WARNING
HIDDEN_BY = ("untrained-parameter", "detached-branch")


def check(process: Process) -> Iterator[Finding]:
    crash = next((each for each in process.crashes if each.kind == CrashKind.UNFINISHED_REDUCTION), None)
    idle = process.ask(never_graded) if process.steps else 0
    if idle:
        idle &= ~process.ask(feeding_some_loss) & ~(0 if crash else _idle_experts(process, idle))
    if crash and not idle:
        idle = _missed_by_last_step(process, crash)
    if not idle:
        return
    computing = (op for op in process.ops.values() if op.call or op.nodes)
    used = filter(None, (process.ops.get(abs(arg)) for op in computing for arg in op.args))
    running = mask_of(op.leaf for op in used if op.flags & OpFlag.LEAF)
    for holding in process.ask(Training).optimizers.values():
        for leaves, runs in ((idle & ~running, False), (idle & running, True)):
            if leaves & holding.leaves and holding.updates:
                yield _finding(process, holding, leaves & holding.leaves, runs, crash)


def _missed_by_last_step(process: Process, crash: Crash) -> LeafMask:
    """DDP fails even if a parameter is left out of a single step."""
    training = process.ask(Training)
    trainable = union(use.held for use in training.uses)
    last = process.step_at.get(crash.step - 1)
    return trainable & ~process.reached_by(last) if last else 0


def _idle_experts(process: Process, idle: LeafMask) -> LeafMask:
    """Those with a numbered sibling that some steps of a series reach and others do not."""
    occasional = 0
    for steps in process.series.values():
        sets = [process.leaf_sets[each] for each in {step.leaves for step in steps}]
        occasional |= union(first ^ sets[0] for first in sets)

    def family(leaf: int) -> str:
        return re.sub(r"\d+|\['\w+'\]", "#", process.leaf_name(leaf))

    families = set(map(family, leaves_in(occasional)))
    return mask_of(leaf for leaf in leaves_in(idle) if family(leaf) in families)


def _finding(process: Process, holding: Holding, leaves: LeafMask, runs: bool, crash: Crash | None) -> Finding:
    names, amount = process.describe(leaves)
    steps = words.counted(len(process.steps), "step")
    if runs:
        message = f"{names} {verb(names, 'run')}, but the result does not go into the loss ({amount})"
    else:
        message = f"{names} {verb(names, 'are')} in the optimizer, but no forward pass uses it ({amount}, {steps})"
    made = process.leaves[next(leaves_in(leaves))].stack
    related = [Related(process.places.of(made), "made here")]
    fix = f"use {names} in the forward pass, remove it, or freeze it with requires_grad_(False)."
    if crash:
        related.append(fails_here(process, crash))
        fix += " If only some steps use it, pass find_unused_parameters=True."
    finding = Finding(message, process.places.of(holding.record.stack), "the optimizer is built here", fix, related)
    finding.crash, finding.leaves, finding.is_minor = crash, leaves, runs and not crash
    finding.caption = "holds this, but no loss uses it"
    finding.subjects = {("optimizer", holding.record.id), *(("leaf", leaf) for leaf in leaves_in(leaves))}
    return finding
