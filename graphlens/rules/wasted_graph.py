"""A forward pass builds a graph that no backward pass uses.

Evaluation, acting in an environment and a teacher's forward pass need no graph. Detaching the result
does not help: by then every activation has been saved. Only `no_grad` keeps them from being saved.

It is a note when it happens only once, or once for each parameter, or for each layer inside a library, or when the
graph is less than half the size of a step's. A loop that builds one graph from many more calls than a step makes, as
sampling does, is not once. It stays quiet for unused side branches of a graph that is used, and for a batch that is
skipped now and then.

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

import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator

from graphlens.analysis import words
from graphlens.analysis.flow import Flow
from graphlens.analysis.lifetimes import Branch, Lifetimes, is_of_parameters, saved_bytes
from graphlens.analysis.places import Location
from graphlens.analysis.process import Process
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import lines_of
from graphlens.trace.records import Call

SEVERITY = Severity.WARNING
HIDDEN_BY = ("*",)
FEWEST_TIMES = 2
STEPS_IN_A_LOOP = 4
MOST_SKIPS_IN_A_ROW = 2
MOST_SKIPPED = 0.4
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
    useful = {call.id for call in process.ask(_useful_calls)}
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
        calls = _calls_in_a_loop(process, branch, stack)
        times = f"built by {calls:,} calls" if calls else words.counted(len(found), "traced time")
        is_rare = (not calls and _is_one_off(process, found)) or _are_skipped_batches(process, found)
        is_loss = not calls and not max(branch.ops, key=lambda op: op.id).shape
        yield Finding(
            f"a graph that no backward uses takes {words.size(size)}{beside} ({times})",
            location,
            "this builds it",
            "run it under `with torch.no_grad():`."
            + " If it is a loss that should train, its backward is missing." * is_loss,
            [Related(process.places.caller_of(stack), "called from here")],
            ops=sorted(branch.ops, key=lambda op: op.id),
            subjects=lines_of(op for each, _ in found[:8] + found[-8:] for op in each.ops),
            is_minor=is_rare or size < max(SHARE_OF_A_STEP * usual, NEGLIGIBLE_BYTES),
        )


def _calls_in_a_loop(process: Process, branch: Branch, stack: int) -> int:
    """How many calls of a module at `stack` built the branch, if that is the work of several steps; otherwise 0."""
    calls = [call for call in _with_callers(process, {op.call for op in branch.ops}) if call.stack == stack]
    if len(calls) < STEPS_IN_A_LOOP:
        return 0
    module, count = Counter(call.module for call in calls).most_common(1)[0]
    in_a_step = process.ask(_useful_calls_by_module)[module] / max(len(process.passes), 1)
    return count if count >= STEPS_IN_A_LOOP * max(in_a_step, 1) else 0


def _are_skipped_batches(process: Process, found: list[tuple[Branch, int]]) -> bool:
    """The same line mostly builds graphs that are used, so `no_grad` would be no fix."""
    firsts = [min((op for op in branch.ops if op.nodes), key=lambda op: op.id) for branch, _ in found]
    lifetimes, stacks = process.ask(Lifetimes), {op.stack for op in firsts}
    calls = filter(None, (process.calls.get(op.call) for op in firsts))
    if not stacks <= lifetimes.last_walked.keys() or not all(call.training for call in calls):
        return False
    are_used = [op.id in lifetimes.walks for op in process.ops.values() if op.nodes and op.stack in stacks]
    in_a_row = max(len(list(group)) for is_used, group in itertools.groupby(are_used) if not is_used)
    is_part_of_a_round = in_a_row < min(lifetimes.most_in_a_pass[stack] for stack in stacks)
    are_few = in_a_row <= MOST_SKIPS_IN_A_ROW and are_used.count(False) < MOST_SKIPPED * len(are_used)
    return is_part_of_a_round or are_few


def _is_one_off(process: Process, found: list[tuple[Branch, int]]) -> bool:
    """A loop over the parameters, or a library within one call of the user's, may set up each layer in turn."""
    in_library = all(process.places.in_library(stack) for _, stack in found)
    if not in_library and not all(is_of_parameters(process, branch) for branch, _ in found):
        return len(found) < FEWEST_TIMES
    flow = process.ask(Flow)
    return max(Counter(flow.reached_from(op.id for op in each.ops) for each, _ in found).values()) < FEWEST_TIMES


def _with_callers(process: Process, ids: set[int]) -> list[Call]:
    found = {}
    for key in ids:
        while key in process.calls and key not in found:
            found[key] = process.calls[key]
            key = found[key].parent
    return list(found.values())


def _useful_calls(process: Process) -> list[Call]:
    return _with_callers(process, {process.ops[op].call for op in process.ask(Lifetimes).walks if op in process.ops})


def _useful_calls_by_module(process: Process) -> Counter[int]:
    return Counter(call.module for call in process.ask(_useful_calls))


def _builder(process: Process, branch: Branch, useful: set[int]) -> int:
    """The outermost call that made nothing of use, around the first op that is inside any."""
    ops = sorted(branch.ops, key=lambda op: op.id)
    op = next((op for op in ops if op.call and op.call not in useful), ops[0])
    stack, call = op.stack, process.calls.get(op.call)
    while call and call.id not in useful:
        stack, call = call.stack, process.calls.get(call.parent)
    return stack
