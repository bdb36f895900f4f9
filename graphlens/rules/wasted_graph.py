"""A forward pass builds a graph that no backward pass uses.

Evaluation, acting in an environment and a teacher's forward pass need no graph. Detaching the result
does not help: by then every activation has been saved. Only `no_grad` keeps them from being saved.

It is a note when it happens only once, or once for each layer inside a library, or when the graph is less
than half the size of a step's. It stays quiet for unused side branches of a graph that is used.

```diff
 model = nn.Sequential(nn.Linear(8, 256), nn.ReLU(), nn.Linear(256, 1))
 optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
 held_out = torch.randn(1024, 8)

 for _ in range(20):
     optimizer.zero_grad()
     model(torch.randn(64, 8)).square().mean().backward()
     optimizer.step()
-    score = model(held_out).square().mean().item()  # <-
+    with torch.no_grad():
+        score = model(held_out).square().mean().item()
```
"""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator

from graphlens.analysis import words
from graphlens.analysis.flow import Flow
from graphlens.analysis.lifetimes import Branch, Lifetimes, saved_bytes
from graphlens.analysis.places import Location
from graphlens.analysis.process import Process
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import lines_of

SEVERITY = Severity.WARNING
HIDDEN_BY = ("*",)
FEWEST_TIMES = 2
SHARE_OF_A_STEP = 0.5
SCALAR_BYTES = 16
NEGLIGIBLE_BYTES = 1000
TORCH_PROBES = ("gradcheck.py", "_trace.py")


def check(process: Process) -> Iterator[Finding]:
    lifetimes = process.ask(Lifetimes)
    wasted = [
        branch
        for branch in lifetimes.branches
        if not branch.attached
        and saved_bytes(branch.ops) > SCALAR_BYTES
        and all(lifetimes.is_abandoned(op) for op in branch.ops if op.nodes)
    ]
    if not wasted:
        return
    useful = _calls_with_walked_ops(process)
    sites: dict[Location | None, list[tuple[Branch, int]]] = defaultdict(list)
    for branch in wasted:
        stack = _builder(process, branch, useful)
        if not any(site.file.endswith(TORCH_PROBES) for site in process.places.frames(stack)):
            sites[process.places.of(stack)].append((branch, stack))
    usual = statistics.median(step.saved_bytes for step in process.steps) if process.steps else 0
    for location, found in sites.items():
        branch, stack = max(found, key=lambda pair: saved_bytes(pair[0].ops))
        size = saved_bytes(branch.ops)
        beside = f", beside {words.size(usual)} for a step" if usual else ""
        times = words.counted(len(found), "traced time")
        is_loss = not max(branch.ops, key=lambda op: op.id).shape
        yield Finding(
            f"a graph that no backward uses takes {words.size(size)}{beside} ({times})",
            location,
            "this builds it",
            "run it under `with torch.no_grad():`."
            + " If it is a loss that should train, its backward is missing." * is_loss,
            [Related(process.places.caller_of(stack), "called from here")],
            ops=sorted(branch.ops, key=lambda op: op.id),
            subjects=lines_of(op for each, _ in found[:8] + found[-8:] for op in each.ops),
            is_minor=_is_one_off(process, found) or size < max(SHARE_OF_A_STEP * usual, NEGLIGIBLE_BYTES),
        )


def _is_one_off(process: Process, found: list[tuple[Branch, int]]) -> bool:
    """A library may set up each layer in turn, within one call of the user's."""
    if not all(process.places.in_library(stack) for _, stack in found):
        return len(found) < FEWEST_TIMES
    flow = process.ask(Flow)
    return max(Counter(flow.reached_from(op.id for op in each.ops) for each, _ in found).values()) < FEWEST_TIMES


def _calls_with_walked_ops(process: Process) -> set[int]:
    calls = {process.ops[op].call for op in process.ask(Lifetimes).walks if op in process.ops}
    for call in reversed(process.calls.values()):
        if call.id in calls:
            calls.add(call.parent)
    return calls


def _builder(process: Process, branch: Branch, useful: set[int]) -> int:
    """The outermost call that made nothing of use, around the first op that is inside any."""
    ops = sorted(branch.ops, key=lambda op: op.id)
    op = next((op for op in ops if op.call and op.call not in useful), ops[0])
    stack, call = op.stack, process.calls.get(op.call)
    while call and call.id not in useful:
        stack, call = call.stack, process.calls.get(call.parent)
    return stack
