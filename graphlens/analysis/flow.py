"""Which leaves each value owes something to, and which of them its gradient would reach."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from graphlens.analysis.process import LeafMask, Process, union
from graphlens.analysis.timeline import Timeline
from graphlens.trace.records import Applied, Op, OpFlag


@dataclass
class Cut:
    op: Op
    """The first op whose result has no history."""
    source: Op
    leaves: LeafMask

    @property
    def culprit(self) -> Op:
        """A value that was written through an alias loses its history at the write, not at the next read."""
        is_read_back = self.op.flags & (OpFlag.LEAF | OpFlag.LINK) and self.source.flags & OpFlag.WRITE
        return self.source if is_read_back else self.op


class Flow:
    def __init__(self, process: Process) -> None:
        self.ops = process.ops
        self.gradient: dict[int, LeafMask] = defaultdict(int)
        """The leaves that gradient would reach from an op."""
        self.nonzero: dict[int, LeafMask] = defaultdict(int)
        """Those of them that it reaches other than through a zero derivative."""
        self.untraced: dict[int, LeafMask] = defaultdict(int)
        """Those of them that it reaches through nodes from before tracing, whose derivatives are not known."""
        self.value: dict[int, LeafMask] = defaultdict(int)
        """The leaves whose values, as they were since their last update, went into an op."""
        self.from_gradient: dict[int, LeafMask] = defaultdict(int)
        """The leaves whose gradients went into an op."""
        self.timeline = Timeline()
        self.manual_updates: list[tuple[Op, LeafMask]] = []
        self._last_update = 0

        applied = deque(process.all(Applied))
        for op in self.ops.values():
            while applied and applied[0].at <= op.id:
                self._update(process.leaf_sets[applied[0].held], applied.popleft().at)
            self._visit(op)
        for each in applied:
            self._update(process.leaf_sets[each.held], each.at)

    def _update(self, leaves: LeafMask, at: int) -> None:
        self._last_update = at
        self.timeline.add(at, leaves)

    def _visit(self, op: Op) -> None:
        gradient = nonzero = untraced = value = from_gradient = 0
        for arg in op.args:
            if arg > 0:
                gradient |= self.gradient[arg]
                nonzero |= self.nonzero[arg]
                untraced |= self.untraced.get(arg, 0)
            source = abs(arg)
            value |= self.value[source] if source > self._last_update else self.fed(source, op.id)
            from_gradient |= self.from_gradient.get(source, 0)
        flags, own = op.flags, 1 << op.leaf if op.leaf else 0
        if flags & OpFlag.LEAF:
            is_rebound = op.args and not self._is_write(-op.args[0])
            if is_rebound and (updated := from_gradient & value):  # as in `w = (w - lr * w.grad).detach()`
                self._update_by_hand(op, updated)
                value &= ~updated
            gradient = nonzero = own
            value, from_gradient = value | own, 0
        elif flags & OpFlag.GRADIENT and not flags & (OpFlag.WRITE | OpFlag.ABSENT):
            from_gradient = own
        elif flags & OpFlag.WRITE and not flags & OpFlag.GRADIENT and from_gradient and own & (from_gradient | value):
            self._update_by_hand(op, own)
        self.gradient[op.id], self.value[op.id] = gradient, value
        self.nonzero[op.id] = 0 if flags & OpFlag.FLAT else nonzero
        if untraced or flags & OpFlag.EARLIER:
            self.untraced[op.id] = gradient if flags & OpFlag.EARLIER else untraced
        if from_gradient:
            self.from_gradient[op.id] = from_gradient

    def _is_write(self, op: int) -> bool:
        return op in self.ops and bool(self.ops[op].flags & OpFlag.WRITE)

    def _update_by_hand(self, op: Op, leaves: LeafMask) -> None:
        self.manual_updates.append((op, leaves))
        self._update(leaves, op.id)

    def fed(self, op: int, at: int) -> LeafMask:
        """The leaves that went into an op and that have not been updated between then and `at`."""
        itself = self.gradient[op] if op in self.ops and self.ops[op].flags & OpFlag.LEAF else 0
        return self.value[op] & (itself | ~self.timeline.updated(op, at))

    def reached_from(self, ops: Iterable[int]) -> LeafMask:
        return union(self.gradient[op] for op in ops)

    def cut_off(self, ops: Collection[int], at: int) -> LeafMask:
        """The leaves that went into these ops by value only."""
        return union(self.fed(op, at) for op in ops) & ~self.reached_from(ops)

    def behind(self, roots: Iterable[int], *, values: bool = False, since: int = 0) -> list[Op]:
        """The ops that gradient reaches from `roots` or, with `values`, all that went into them."""
        seen = {root for root in roots if root in self.ops}
        pending = list(seen)
        for op in pending:
            for arg in self.ops[op].args:
                source = abs(arg) if values else arg
                if source >= since and source not in seen and source in self.ops:
                    seen.add(source)
                    pending.append(source)
        return [self.ops[op] for op in pending]

    @cached_property
    def users(self) -> dict[int, list[Op]]:
        """The ops that took each op's value, with or without its history."""
        users: dict[int, list[Op]] = defaultdict(list)
        for op in self.ops.values():
            for arg in op.args:
                users[abs(arg)].append(op)
        return users

    def cuts(self, roots: Iterable[int], leaves: LeafMask, at: int) -> list[Cut]:
        """For each leaf, the first cut on its most direct way to `roots`: the way with the fewest further cuts."""
        further = {root: 0 for root in roots if root in self.ops}
        pending = deque(further)
        found: list[tuple[tuple[int, ...], Cut]] = []
        done = set()
        while pending:
            op = self.ops[pending.popleft()]
            if op.id in done:
                continue
            done.add(op.id)
            for arg in op.args:
                source = self.ops.get(abs(arg))
                if source is None or not self.value[source.id] & leaves:
                    continue
                is_cut = arg < 0 and bool(source.flags & OpFlag.GRAD)
                if is_cut and (lost := self.gradient[source.id] & leaves & self.fed(op.id, at)):
                    rank = (further[op.id], op.flags & OpFlag.DISCRETE, not op.shape, -op.id)
                    found.append((rank, Cut(op, source, lost)))
                if further[op.id] + is_cut < further.get(source.id, len(self.ops)):
                    further[source.id] = further[op.id] + is_cut
                    (pending.append if is_cut else pending.appendleft)(source.id)
        chosen = []
        for _, cut in sorted(found, key=lambda pair: pair[0]):
            if cut.leaves & leaves:
                chosen.append(Cut(cut.op, cut.source, cut.leaves & leaves))
                leaves &= ~cut.leaves
        return sorted(chosen, key=lambda cut: cut.op.id)
