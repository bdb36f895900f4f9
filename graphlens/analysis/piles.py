"""Graphs that are finished with, but alive in numbers."""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from graphlens.analysis.flow import Flow
from graphlens.analysis.lifetimes import NEVER, Branch, Lifetimes, is_of_parameters
from graphlens.analysis.process import LeafMask, Process
from graphlens.trace.records import Backward, Op, Step, StepFlag

SMALLEST_PILE = 4
HIGHEST_LEVEL = 64

Spans = dict[int, dict[Hashable, list[int]]]
"""For each line and each graph that it had a part in: the censuses that found it finished and alive."""


@dataclass
class Pile:
    ops: list[Op]
    """Those alive when it was at its largest, of every line that has ops in it."""
    graphs: int
    tips: list[Op]
    """The ops that no other living op holds, so that something else must."""


def traced_pile(process: Process, of_steps: bool) -> Pile | None:
    """Graphs that no step walked always count, and with `of_steps` those of finished steps too."""
    lifetimes = process.ask(Lifetimes)
    of_finished_steps, unused = _spans_by_stack(process, lifetimes)
    spans = of_finished_steps if of_steps else {}
    if not _are_left_from_a_round(unused, lifetimes):
        spans |= {stack: spans.get(stack, {}) | graphs for stack, graphs in unused.items()}
    peaks = {stack: _peak(list(graphs.values())) for stack, graphs in spans.items() if len(graphs) >= SMALLEST_PILE}
    piled = {stack: at for stack, (height, at) in peaks.items() if height >= SMALLEST_PILE}
    if not piled:
        return None

    def is_alive(op: Op, at: int) -> bool:
        return bool(op.nodes) and op.id < at < lifetimes.died.get(op.id, NEVER)

    def is_held(op: Op, at: int) -> bool:
        users = (user for user in process.ask(Flow).users[op.id] if op.id in user.args)
        return any(is_alive(user, at) if user.nodes else is_held(user, at) for user in users)

    ops = [op for op in process.ops.values() if op.stack in piled and is_alive(op, piled[op.stack])]
    tips = [op for op in ops if not is_held(op, piled[op.stack])]
    return Pile(ops, max(height for height, _ in peaks.values()), tips)


def _spans_by_stack(process: Process, lifetimes: Lifetimes) -> tuple[Spans, Spans]:
    of_steps: Spans = defaultdict(dict)
    unused: Spans = defaultdict(dict)

    def add(spans: Spans, op: Op, graph: Hashable, finished: int) -> None:
        first = lifetimes.census_after(finished)
        last = bisect.bisect_left(lifetimes.censuses, lifetimes.died.get(op.id, NEVER)) - 1
        if op.nodes and first <= last:
            span = spans[op.stack].setdefault(graph, [lifetimes.censuses[first], 0])
            span[1] = max(span[1], lifetimes.censuses[last])

    waited = _steps_that_waited(process)
    for walked, walks in lifetimes.walks.items():
        step = process.step_at.get(walks[-1].step)
        is_finished = step and not (step.flags & StepFlag.CREATES_GRAPH or step.old_nodes or step.index in waited)
        if is_finished and walked in process.ops:
            add(of_steps, process.ops[walked], ("step", walks[-1].step), walks[-1].at + 1)
    step_times = sorted(each.at for each in process.passes.values())
    for graph, branch in zip(_graphs_of(process, lifetimes.branches), lifetimes.branches):
        for op in branch.ops:
            following, is_never_walked = bisect.bisect(step_times, op.id), op.stack not in lifetimes.last_walked
            if branch.attached:
                if following < len(step_times):
                    add(of_steps, op, ("beside", following), step_times[following] + 1)
            elif lifetimes.is_abandoned(op) or (is_never_walked and not process.end):
                # A chain that goes on from step to step, as an average of weights does, gains a graph at each.
                add(unused, op, (graph, following * is_never_walked), op.id)
    return of_steps, unused


def _graphs_of(process: Process, branches: list[Branch]) -> Iterator[Hashable]:
    """What a loop works out from each parameter in turn is one graph."""
    rounds: Counter[tuple[int, LeafMask]] = Counter()
    for number, branch in enumerate(branches):
        if is_of_parameters(process, branch):
            leaves = process.ask(Flow).reached_from(op.id for op in branch.ops)
            rounds[key := (min(op.stack for op in branch.ops), leaves)] += 1
            yield "round", rounds[key]
        else:
            yield number


def _are_left_from_a_round(unused: Spans, lifetimes: Lifetimes) -> bool:
    """No more are alive than usually wait for one backward, as when an epoch ends before the next is due."""
    heights = ((stack, _peak(list(graphs.values()))[0]) for stack, graphs in unused.items())
    large = [height <= lifetimes.most_in_a_pass[stack] for stack, height in heights if height >= SMALLEST_PILE]
    return bool(large) and all(large)


def _steps_that_waited(process: Process) -> set[int]:
    """Those whose graph was begun before the last step of their series, as when an episode's are run in turn."""
    waited, previous = set(), dict[int, int]()
    for backward in sorted(process.all(Backward), key=lambda each: each.step):
        if step := process.step_at.get(backward.step):
            if min(filter(None, backward.ops), default=NEVER) < previous.get(step.stack, 0):
                waited.add(step.index)
            previous[step.stack] = backward.at
    return waited


def _peak(spans: list[list[int]]) -> tuple[int, int]:
    """The most that overlap, and the last time that they do."""
    changes = sorted([(start, -1) for start, _ in spans] + [(end, 1) for _, end in spans])
    return max(zip(itertools.accumulate(-change for _, change in changes), (at for at, _ in changes)))


def has_levelled_off(process: Process) -> bool:
    """Some finished steps are alive, without their saved tensors, but no more of them all through the second half."""
    late = process.steps[len(process.steps) // 2 :]
    level = max((step.alive for step in late), default=0)
    if not SMALLEST_PILE - 1 <= level <= min(HIGHEST_LEVEL, len(late)) or any(step.alive_bytes for step in late):
        return False
    return len({(step.stack, step.alive) for step in late}) == len({step.stack for step in late})


def largest_excess(process: Process) -> tuple[int, Step | None]:
    """The most finished steps that were alive at once, and when. Those that a later step uses do not count."""
    if max((step.alive for step in process.steps), default=0) < SMALLEST_PILE:
        return 0, None
    waiting: dict[int, int] = defaultdict(int)
    for earlier, user in process.reused.items():
        if earlier in process.step_at and not process.step_at[earlier].flags & StepFlag.CREATES_GRAPH:
            waiting[earlier + 1] += 1
            waiting[user] -= 1
    best, pending = (0, process.steps[0]), 0
    for step in process.steps:
        pending += waiting.get(step.index, 0)
        if not step.old_nodes and step.alive - pending >= best[0]:
            best = step.alive - pending, step
    return best
