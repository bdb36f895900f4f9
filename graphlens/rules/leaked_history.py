"""Each step's backward runs on into the graphs of earlier iterations, or into one built before the loop.

A tensor that is carried from one iteration to the next brings its history along. Backward then fails
("backward through the graph a second time", or an in-place error once the weights have moved) or, with
`retain_graph=True`, gets slower and larger with every step.

It stays quiet for full backpropagation through time, for MAML, for the rows of a Jacobian, and for episodes
that grow and then reset.

```diff
 cell = nn.RNNCell(4, 64)
 state = torch.zeros(32, 64)

 for _ in range(50):
-    state = cell(torch.randn(32, 4), state)  # <-
+    state = cell(torch.randn(32, 4), state.detach())
     (saliency,) = torch.autograd.grad(state.square().mean(), state)
```
"""

import itertools
from collections.abc import Iterator

from graphlens.analysis import words
from graphlens.analysis.graphs import similar_graph
from graphlens.analysis.leaks import carrier, crashed_on_history, old_ops
from graphlens.analysis.process import Process, mask_of
from graphlens.analysis.training import Training
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import fails_here, how_to_trace, lines_of
from graphlens.trace.crashes import CrashKind
from graphlens.trace.records import Crash, Step, StepFlag

SEVERITY = Severity.ERROR
HIDDEN_BY = ("discarded-detach",)
STEPS_WITH_UPDATES = 2
STEPS_WITHOUT_UPDATES = 8
LONG_EPISODE = 10


def check(process: Process) -> Iterator[Finding]:
    for crash in process.crashes[:1] + process.crashes[1:][-1:]:
        step = process.step_at.get(crash.step)
        if crash.kind in (CrashKind.FREED, CrashKind.MODIFIED) and step and crashed_on_history(process, step):
            yield _finding(process, [step], crash)
            return
    leaking = (_leaking_stretch(process, steps) for steps in process.series.values())
    for stretch in filter(None, leaking):
        yield _finding(process, stretch, None)


def _leaking_stretch(process: Process, steps: list[Step]) -> list[Step] | None:
    stretches = [
        list(group) for has_history, group in itertools.groupby(steps, lambda step: step.old_nodes > 0) if has_history
    ]
    if not stretches:
        return None
    stretch = max(stretches, key=len)
    first, last = stretch[0], stretch[-1]
    resets = len(stretches) > 1 or last is not steps[-1]
    grows = _grows(stretch)
    if process.ask(Training).has_update_between(first.index, last.index):
        is_leak = len(stretch) >= (LONG_EPISODE if resets else STEPS_WITH_UPDATES) and (
            grows or _matters(process, last)
        )
    else:
        is_for_an_outer_loss = last.index in process.reused or (
            last.flags & StepFlag.CREATES_GRAPH and not process.ended_normally
        )
        is_leak = grows and len(stretch) >= STEPS_WITHOUT_UPDATES and not resets and not is_for_an_outer_loss
    return stretch if is_leak else None


def _grows(stretch: list[Step]) -> bool:
    first, middle, last = (stretch[position].old_nodes for position in (0, (len(stretch) - 1) // 2, -1))
    return first <= middle < last


def _matters(process: Process, step: Step) -> bool:
    """A reshape of a fixed input, made before the loop, holds nothing and goes stale with nothing."""
    graph = similar_graph(process, step)
    behind = (
        mask_of(graph.nodes[child].leaf for node in graph.nodes if node.old for child in node.inputs) if graph else 0
    )
    return bool(step.old_bytes or behind & process.ask(Training).learning)


def _finding(process: Process, stretch: list[Step], crash: Crash | None) -> Finding:
    first, last = stretch[0], stretch[-1]
    traced = [step for step in stretch if step.index in process.passes][:4]
    shown = traced[-1] if traced else first
    stack = next(filter(None, (carrier(process, step) for step in [*reversed(traced), first])), 0)
    location = process.places.of(stack or last.stack)
    if crash:
        message = f"step {last.index} runs into the graph of step {last.shared[-1]}, which is finished"
        related = [fails_here(process, crash)]
    else:
        amount = f"{words.counted(last.old_nodes, 'node')} and {words.size(last.old_bytes)}"
        message = f"backward reaches {amount} left from earlier iterations"
        growth = (last.old_nodes - first.old_nodes) / max(len(stretch) - 1, 1)
        message += f" ({f'+{growth:.0f} nodes a step, ' * (growth >= 0.5)}{words.step_range(first.index, last.index)})"
        related = [Related(process.places.of(last.stack), "backward reaches them from here")]
    related.insert(0, Related(process.places.caller_of(stack), "called from here"))
    name = f"`{location.target}`" if location and location.target and stack else "the tensor"
    reruns = sum(op.stack == stack for op in process.ops.values() if op.nodes) > 1
    if reruns:
        fix = f"detach {name} before the next iteration uses it."
    else:
        fix = f"compute {name} inside the loop or, if nothing should learn through it, under no_grad."
    if not stack:
        fix = f"detach what is carried over. {how_to_trace(process, first.index - 1, first.index)}"
    label = "this result carries its history into later steps" if stack else "this reaches an earlier step's graph"
    finding = Finding(message, location, label, fix, related, shown.index, stack=stack, crash=crash)
    finding.subjects = {"history", ("crash", crash and crash.step)} | lines_of(old_ops(process, shown))
    return finding
