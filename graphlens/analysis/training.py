"""What becomes of gradients: which update uses which step's, and which are cleared or used twice."""

import bisect
import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter, itemgetter

from graphlens.analysis.flow import Flow
from graphlens.analysis.process import LeafMask, Process, leaves_in, mask_of, union
from graphlens.trace.records import Applied, Backward, Op, OpFlag, Optimizer, StepFlag, Update, Window

HANDLES = ("grad", "data", "detach")
AROUND_AN_UPDATE = "Optimizer.profile_hook_step.<locals>.wrapper"
LONG_WAIT = 32
"""In steps."""


@dataclass
class Use:
    """A traced update, by an optimizer or by hand."""

    stack: int
    held: LeafMask
    applied: Applied | None
    since_last: list[int]
    """The steps since these leaves' last update."""
    steps: dict[int, LeafMask]
    """The steps whose gradients it uses."""
    stale: LeafMask
    """Leaves whose gradient includes one that an earlier update used."""

    @property
    def supplied(self) -> LeafMask:
        return union(self.steps.values())


@dataclass
class Fate:
    """Of one traced step's gradients."""

    waiting: LeafMask
    used: LeafMask = 0
    cleared: LeafMask = 0
    cleared_at: int = 0
    looked_at: bool = False

    def credit(self, leaves: LeafMask) -> None:
        self.used, self.waiting, self.cleared = self.used | leaves, self.waiting & ~leaves, self.cleared & ~leaves


@dataclass
class Holding:
    record: Optimizer
    leaves: LeafMask = 0
    updates: list[Update] = field(default_factory=list)


class Training:
    def __init__(self, process: Process) -> None:
        self.process, self.flow = process, process.ask(Flow)
        self.optimizers: dict[int, Holding] = {}
        for record in process.all(Optimizer):
            self.optimizers.setdefault(record.id, Holding(record)).leaves |= mask_of(record.leaves)
        for update in process.all(Update):
            if update.optimizer in self.optimizers:
                self.optimizers[update.optimizer].updates.append(update)
        self.uses: list[Use] = []
        self.fates: dict[int, Fate] = {}
        self.put_to_use: LeafMask = 0
        """Leaves whose gradient was written somewhere, or left torch whole."""
        self.manual_steps: list[int] = []
        """The step before each update by hand."""
        self.before_untraced_update: dict[int, LeafMask] = {}
        """Steps whose update was not traced, with the leaves that it holds."""
        self._replay()

    def _replay(self) -> None:
        process, flow = self.process, self.flow
        self._manual = {op.id: leaves for op, leaves in flow.manual_updates}
        events: list[tuple[float, object]] = [(each.at - 0.5, each) for each in process.all(Window) if each.opens]
        events += [(each.at, each) for each in process.passes.values()]
        events += [(each.at, each) for each in process.all(Applied)]
        events += [
            (op.id, op)
            for op in process.ops.values()
            if op.flags & OpFlag.GRADIENT or op.id in flow.from_gradient or op.id in self._manual
        ]
        self._consumed = self._stale = 0
        self._adding_to_stale: set[int] = set()
        self._start_window()
        for _, event in sorted(events, key=itemgetter(0)):
            if isinstance(event, Op):
                self._op(event)
            elif isinstance(event, Backward):
                self._backward(event)
            elif isinstance(event, Applied):
                self._use(event.stack, process.leaf_sets[event.held], event)
            elif isinstance(event, Window):
                self._credit_untraced_update()
                self._start_window(self._never_cleared(event))
        self._credit_untraced_update()

    def _start_window(self, kept: LeafMask = 0) -> None:
        self._recent: list[int] = []
        self._open: dict[int, Fate] = {}
        self._in_closure: set[int] = set()
        """Steps inside an update that has yet to end."""
        self._last_use: dict[int, int] = defaultdict(int)
        self._handles: dict[int, list[Fate]] = {}
        self._returned: dict[int, tuple[int, ...]] = {}
        """For values made of what `autograd.grad` returned, the latest steps that they come from."""
        self._consumed, self._stale = self._consumed & kept, self._stale & kept

    def _never_cleared(self, window: Window) -> LeafMask:
        """The last window's used gradients, if nothing has written to them since but series that add to stale ones."""
        process, sets, used = self.process, self.process.leaf_sets, self._consumed | self._stale
        if not (used and window.writes and self._recent) or self._may_have_by_products:
            return 0
        between = filter(None, map(process.step_at.get, range(self._recent[-1] + 1, window.after + 1)))
        adding = [step for step in between if step.flags & StepFlag.ACCUMULATES]
        used &= ~union(sets[step.leaves] for step in adding if step.stack not in self._adding_to_stale)
        passes = Counter(step.leaves for step in adding)
        return mask_of(
            leaf
            for writes, leaves in window.writes
            for leaf in leaves_in(sets[leaves] & used)
            if writes == sum(count for reached, count in passes.items() if sets[reached] >> leaf & 1)
        )

    @cached_property
    def _may_have_by_products(self) -> bool:
        """As when passes serve an input. Those may be cleared at any time, and through `.data` that is not counted."""
        return bool(union(self.flow.from_gradient.values()) & ~self.held)

    def _backward(self, backward: Backward) -> None:
        step = self.process.step_at[backward.step]
        fate = self.fates[step.index] = Fate(self.process.reached_by(step))
        self._recent.append(step.index)
        if any(site.function == AROUND_AN_UPDATE for site in self.process.places.frames(step.stack)):
            self._in_closure.add(step.index)
        if step.flags & (StepFlag.FAILED | StepFlag.ACCUMULATES) == StepFlag.ACCUMULATES:
            self._open[step.index] = fate
            cleared = fate.waiting & ~mask_of(backward.carried)  # perhaps unseen, as in a hook
            self._consumed, self._stale = self._consumed & ~cleared, self._stale & ~cleared
            if stale := self._consumed & mask_of(backward.carried):
                self._stale |= stale
                self._adding_to_stale.add(step.stack)

    def _op(self, op: Op) -> None:
        own, flags = 1 << op.leaf if op.leaf else 0, op.flags
        sources = self.flow.from_gradient.get(op.id, 0)
        handled = [fate for arg in op.args for fate in self._handles.get(abs(arg), ())]
        if op.name == "grad" and not flags & OpFlag.ABSENT:
            self._handles[op.id] = [fate for fate in self._open.values() if fate.waiting & own or not own]
            is_of_an_input = not own & (self.held | self.learning | self.process.parameters)
            for fate in self._handles[op.id] if is_of_an_input else ():
                fate.looked_at = True
        elif op.name in HANDLES:
            self._handles[op.id] = handled
        elif not flags & OpFlag.CLEAR or not flags & OpFlag.GRADIENT or sources & ~own:
            for fate in handled:
                fate.looked_at = True
        self._follow_returned(op, self._manual.get(op.id, own if flags & OpFlag.WRITE else 0))
        if op.id in self._manual:
            self.put_to_use |= sources | self._manual[op.id]
            if leaves := self._manual[op.id] & ~self.stepped:  # beside an optimizer, it is only a perturbation
                self._use(op.stack, leaves, None)
        elif flags & OpFlag.WRITE and flags & OpFlag.GRADIENT:
            self.put_to_use |= sources & ~own if flags & OpFlag.CLEAR else 0
            self._consumed &= ~own
            if flags & OpFlag.CLEAR and not (sources & own and not flags & OpFlag.TIMES_ZERO):
                self._clear(own, op.stack)
        elif flags & (OpFlag.WRITE | OpFlag.GRAD) or (flags & OpFlag.ESCAPE and op.shape):
            self.put_to_use |= sources

    def _follow_returned(self, op: Op, written: LeafMask) -> None:
        steps = {step for arg in op.args for step in self._returned.get(abs(arg), ())}
        if op.name == "autograd.grad":
            steps = set(self._recent[-1:])
        if steps:
            self._returned[op.id] = tuple(sorted(steps)[-4:])
        for step in steps:
            self.fates[step].used |= self.fates[step].waiting & written

    def _clear(self, leaf: LeafMask, stack: int) -> None:
        self._stale &= ~leaf
        for step, fate in list(self._open.items()):
            if fate.waiting & leaf:
                fate.waiting ^= leaf
                fate.cleared, fate.cleared_at = fate.cleared | leaf, stack
            if not fate.waiting:
                del self._open[step]

    def _use(self, stack: int, held: LeafMask, applied: Applied | None) -> None:
        present = held & self.process.leaf_sets[applied.used] if applied else held
        steps = {}
        if applied:
            self._credit_closure(applied.began, held if applied.used != applied.zero else 0)
        for step, fate in list(self._open.items()):
            if used := fate.waiting & present:
                steps[step] = used
                fate.credit(used)
            if not fate.waiting or len(self._open) > 256:
                del self._open[step]
        since_last, self._last_use[held] = self._recent[self._last_use[held] :], len(self._recent)
        if applied and since_last:  # with no pass in between, it is one update in two parts
            self._stale |= self._consumed & self.process.leaf_sets[applied.repeated]
        self.uses.append(Use(stack, held, applied, since_last, steps, self._stale & present))
        self._consumed |= present
        self._stale &= ~present
        if applied is None and self._recent:
            self.manual_steps.append(self._recent[-1])

    def _credit_closure(self, began: int, held: LeafMask) -> None:
        """A line search calls its closure again and again, and clears what it has used itself."""
        for step in itertools.takewhile(lambda step: self.process.passes[step].at >= began, reversed(self._recent)):
            self.fates[step].credit(self.fates[step].cleared & held)
            self._in_closure.discard(step)

    def _credit_untraced_update(self) -> None:
        """Tracing may stop short of an update: L-BFGS and a long accumulation outlast it, and a rollout pauses it."""
        since_last_update = self._recent[max(self._last_use.values(), default=0) :]
        for step in sorted(self._in_closure.union(filter(self._open.__contains__, since_last_update))):
            fate, (last_step, held) = self.fates[step], self._next_update(step)
            if step in self._in_closure:
                fate.credit((fate.waiting | fate.cleared) & (held or self.held))
            if self._is_given_gradients_by_hand:  # which may be done just before the update, unseen
                continue
            if self._recent[-1] - step >= LONG_WAIT or self._is_one_series(step, last_step):
                fate.credit(fate.waiting & held)
            if fate.used:
                self.before_untraced_update[step] = held

    @cached_property
    def _is_given_gradients_by_hand(self) -> bool:
        process, sets = self.process, self.process.leaf_sets
        reached = union(
            sets[key] for key in {each.leaves for each in process.steps if each.flags & StepFlag.ACCUMULATES}
        )
        return any(sets[each.used] & ~sets[each.zero] & ~reached for each in process.all(Applied))

    def _next_update(self, step: int) -> tuple[int, LeafMask]:
        """The last step before it, and the leaves that it holds."""
        updates = self.process.all(Update)
        position = bisect.bisect_left(updates, step, key=attrgetter("after"))
        holding = self.optimizers.get(updates[position].optimizer) if position < len(updates) else None
        return (updates[position].after, holding.leaves) if holding else (step, 0)

    def _is_one_series(self, first: int, last: int) -> bool:
        series = self.process.series[self.process.step_at[first].stack]
        end = bisect.bisect_left(series, first, key=attrgetter("index")) + last - first
        return end < len(series) and series[end].index == last

    @cached_property
    def stepped(self) -> LeafMask:
        """Leaves held by an optimizer that steps at some time."""
        return union(each.leaves for each in self.optimizers.values() if each.updates)

    @cached_property
    def held(self) -> LeafMask:
        return union(each.leaves for each in self.optimizers.values())

    @cached_property
    def learning(self) -> LeafMask:
        return self.stepped | union(leaves for _, leaves in self.flow.manual_updates)

    @cached_property
    def never_supplied(self) -> LeafMask:
        """Trainable leaves that have had no gradient at any traced update."""
        sets = self.process.leaf_sets
        graded = union(sets[use.applied.used] if use.applied else use.held for use in self.uses)
        return union(use.held for use in self.uses) & ~graded

    @cached_property
    def before_empty_update(self) -> dict[int, Use]:
        """Steps that are followed by an update which finds no gradient at all."""
        empty = (use for use in self.uses if use.applied and use.held and not use.steps and not self.with_gradient(use))
        return {use.since_last[-1]: use for use in empty if use.since_last}

    def with_gradient(self, use: Use) -> LeafMask:
        """The leaves for which an update found a new gradient that is not all zeros."""
        sets = self.process.leaf_sets
        return sets[use.applied.used] & ~sets[use.applied.zero] & ~use.stale if use.applied else use.held

    def has_update_between(self, first: int, last: int) -> bool:
        by_hand = any(first <= step < last for step in self.manual_steps)
        return by_hand or self.process.has_optimizer_step_between(first, last)

    def holder_of(self, leaves: LeafMask) -> Holding | None:
        holders = [each for each in self.optimizers.values() if each.leaves & leaves]
        return max(holders, key=lambda each: len(each.updates), default=None)

    def steps_reaching(self, leaves: LeafMask) -> list[int]:
        """Leaving out series whose gradient for these leaves is only ever a by-product."""
        process = self.process
        cleared = {process.step_at[step].stack for step, fate in self.fates.items() if fate.cleared & leaves}
        cleared |= {stack for stack, steps in process.series.items() if not steps[0].flags & StepFlag.ACCUMULATES}
        useful = {process.step_at[step].stack for step, fate in self.fates.items() if fate.used & leaves}
        sets = {key for key, mask in process.leaf_sets.items() if mask & leaves}
        return [step.index for step in process.steps if step.leaves in sets and step.stack not in cleared - useful]
