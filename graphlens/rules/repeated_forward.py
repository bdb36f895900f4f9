"""A module runs twice on the same values, only so that one result can be without some of its history.

One forward pass can serve both: detach its result for the use that needs no gradient or, where a second
loss must not reach one input, zero that input's gradient with a hook.

It stays quiet if the weights changed in between, under dropout, for the recomputation of a checkpoint, for
a pass that is made to differentiate against its input, and for a submodule whose caller got other values.

```diff
 model = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 4))
 optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

 for _ in range(20):
     batch = torch.randn(64, 8)
-    with torch.no_grad():
-        guesses = model(batch).argmax(1)
     logits = model(batch)  # <-
+    guesses = logits.argmax(1)
     optimizer.zero_grad()
     nn.functional.cross_entropy(logits, guesses).backward()
     optimizer.step()
```
"""

import bisect
import operator
from collections import defaultdict
from collections.abc import Iterator

from graphlens.analysis import words
from graphlens.analysis.flow import Flow
from graphlens.analysis.process import Process
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import lines_of
from graphlens.trace.records import Call, OpFlag, Repeat, Window

SEVERITY = Severity.WARNING
HIDDEN_BY = ("detached-branch", "dead-loss-term")


def check(process: Process) -> Iterator[Finding]:
    calls = process.calls
    repeats = [each for each in process.all(Repeat) if each.call in calls and each.earlier in calls]
    callers = {call.parent for call in calls.values()}

    def is_notable(repeat: Repeat) -> bool:
        """A single layer of a model that runs twice in just the same way is too cheap to be worth a word."""
        return repeat.rewired or repeat.call in callers or "." not in process.modules[calls[repeat.call].module].name

    earlier = {each.call: calls[each.earlier] for each in repeats if is_notable(each)}
    sites: dict[tuple[int, int], list[Call]] = defaultdict(list)
    for call in calls.values() if earlier else ():
        found = sites[call.stack, call.module]
        # Once a call has repeated a traced one, a later one that repeats none has no excuse.
        if call.id in earlier or not _follows_a_gap(process, call, since=found[-1] if found else None):
            found.append(call)
    for found in sites.values():
        found = _since_a_late_start(process, found, earlier) or found
        if len(found) > 1 and all(call.id in earlier for call in found):
            second, first = found[0], earlier[found[0].id]
            is_outermost = second.parent not in earlier and not _has_other_caller(calls, first, second)
            if is_outermost and not _is_for_inputs(process, first, second):
                yield _finding(process, first, second, len(found))


def _finding(process: Process, first: Call, second: Call, times: int) -> Finding:
    places, name = process.places, process.modules[second.module].name
    # If a helper makes both calls, the lines to edit are where their stacks part.
    pairs = zip(places.user_frames(first.stack), places.user_frames(second.stack))
    parting = next((pair for pair in pairs if pair[0] != pair[1]), None)
    before, after = places.of(first.stack), places.of(second.stack)
    if before == after and parting:
        before, after = map(places.locate, parting)
    inside = (op for op in process.ops.values() if _is_inside(process.calls, op.call, (first.id, second.id)))
    return Finding(
        f"{name} runs twice on the same values between two updates ({words.counted(times, 'traced time')})",
        after,
        "the second time",
        "run it once, and detach the result where no gradient is wanted.",
        [Related(before, "the first time")],
        stack=second.stack,
        subjects=lines_of(inside),
    )


def _since_a_late_start(process: Process, found: list[Call], earlier: dict[int, Call]) -> list[Call]:
    """A site's calls since another began to go before it in every step, as an evaluation now and then does not."""
    start = next((position for position, call in enumerate(found) if call.id in earlier), 0)
    if not start:
        return []
    windows = [_window_of(process, call) for call in found[start:]]
    is_late = windows[0] is not _window_of(process, found[start - 1])
    return found[start:] if is_late and any(map(operator.is_, windows, windows[1:])) else []


def _window_of(process: Process, call: Call) -> Window:
    openings = [each for each in process.all(Window) if each.opens]
    return openings[bisect.bisect(openings, call.at, key=lambda each: each.at) - 1]


def _follows_a_gap(process: Process, call: Call, since: Call | None) -> bool:
    """The first of the two calls may have come before tracing resumed."""
    window = _window_of(process, call)
    following = process.passes.get(window.after + 1)
    is_first = since is None or since.at < window.at
    return is_first and window is not process.all(Window)[0] and (following is None or call.at <= following.at)


def _is_inside(calls: dict[int, Call], call: int, wanted: tuple[int, int]) -> bool:
    while call in calls and call not in wanted:
        call = calls[call].parent
    return call in wanted


def _has_other_caller(calls: dict[int, Call], first: Call, second: Call) -> bool:
    outer = calls.get(first.parent), calls.get(second.parent)
    return (
        outer[0] is not None
        and outer[1] is not None
        and outer[0] is not outer[1]
        and outer[0].module == outer[1].module
    )


def _is_for_inputs(process: Process, first: Call, second: Call) -> bool:
    asked = {op for each in process.passes.values() for op in each.inputs}
    given = process.ask(Flow).behind((*first.inputs, *second.inputs))
    return any(
        op.flags & OpFlag.LEAF and not process.leaves[op.leaf].parameter for op in given
    ) or not asked.isdisjoint((*first.inputs, *second.inputs))
