"""What became of the graphs that traced ops built: which step walked them, and how long they lived."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from graphlens.analysis.flow import Flow
from graphlens.analysis.process import Process
from graphlens.trace.records import Backward, Census, Op, OpFlag, StepFlag

NEVER = 2**62


@dataclass
class Branch:
    """Connected ops that no step walked."""

    ops: list[Op]
    attached: bool
    """It grows out of a graph that a step did walk, or that was built while tracing was off."""
    gatherers: set[tuple[int, str]] = field(default_factory=set)
    """The stacks and names of its ops that only work on results."""


def saved_bytes(ops: Iterable[Op]) -> int:
    return sum({memory: size for op in ops for memory, size in op.saved}.values())


def is_of_parameters(process: Process, branch: Branch) -> bool:
    """It works on them directly, outside the model, as a copy or a norm does."""
    leaves = process.ask(Flow).reached_from(op.id for op in branch.ops)
    return not leaves & ~process.parameters and not any(op.call for op in branch.ops)


class Lifetimes:
    def __init__(self, process: Process) -> None:
        self.process = process
        self.walks: dict[int, list[Backward]] = defaultdict(list)
        for backward in sorted(process.all(Backward), key=lambda each: each.step):
            for op in set(backward.ops):
                self.walks[op].append(backward)
        self.walks.pop(0, None)
        censuses = process.all(Census)
        self.censuses = sorted(census.at for census in censuses)
        self.died = {op: census.at for census in censuses for span in census.died for op in range(*span)}

    def census_after(self, at: int) -> int:
        return bisect.bisect_right(self.censuses, at)

    def is_freed(self, op: Op, at: int = NEVER) -> bool:
        """Whether a pass before `at` freed what the op saved."""
        steps = (
            self.process.step_at.get(each.step)
            for each in self.walks.get(op.id, ())
            if each.at < at and not each.inputs
        )
        return any(step and not step.flags & StepFlag.RETAINS for step in steps)

    @cached_property
    def last_walked(self) -> dict[int, int]:
        """By stack, the last op that a step walked."""
        return {self.process.ops[op].stack: op for op in sorted(self.walks) if op in self.process.ops}

    @cached_property
    def most_in_a_pass(self) -> Counter[int]:
        """By stack, the most ops that one pass walked. Where losses are summed first, that is one for each batch."""
        ops, most = self.process.ops, Counter[int]()
        for backward in self.process.all(Backward):
            for stack, count in Counter(ops[op].stack for op in set(backward.ops) if op in ops).items():
                most[stack] = max(most[stack], count)
        return most

    def is_abandoned(self, op: Op) -> bool:
        """As opposed to one that was still waiting for its backward when the trace ended."""
        return op.id in self.died or (self.last_walked.get(op.stack, NEVER) > op.id and self.process.ended_normally)

    @cached_property
    def branches(self) -> list[Branch]:
        """What gathers results, as a running total or a buffer does, does not join the graphs that they come from."""
        ops = self.process.ops
        branch_of: dict[int, Branch] = {}
        used, in_model = set(self.walks), self._in_model()
        for op in ops.values():
            if not op.flags & OpFlag.GRAD or op.flags & OpFlag.LEAF or op.id in used:
                continue
            is_part = not op.nodes and any(arg in used for arg in op.args)
            if op.flags & OpFlag.EARLIER or is_part:
                used.add(op.id)
                continue
            branch = Branch([op], any(arg in used for arg in op.args))
            sources = {id(branch_of[arg]): branch_of[arg] for arg in op.args if arg in branch_of}
            joined = list(sources.values())
            if op.id not in in_model:
                branch.gatherers.add(site := (op.stack, op.name))
                fresh = [source for source in joined if site not in source.gatherers]
                joined = fresh if fresh or branch.attached else joined
            for source in joined:
                branch = _merge(branch_of, branch, source)
            branch_of[op.id] = branch
        return list({id(branch): branch for branch in branch_of.values()}.values())

    def _in_model(self) -> set[int]:
        """Ops that are in a module or use a leaf, and all that leads to them."""
        ops, found = self.process.ops, set[int]()
        leaves = {op.id for op in ops.values() if op.flags & OpFlag.LEAF}
        for op in reversed(ops.values()):
            if op.id in found or op.call or not leaves.isdisjoint(op.args):
                found.update((op.id, *op.args))
        return found


def _merge(branch_of: dict[int, Branch], first: Branch, second: Branch) -> Branch:
    small, large = sorted((first, second), key=lambda branch: len(branch.ops))
    large.ops += small.ops
    large.gatherers |= small.gatherers
    large.attached = large.attached or small.attached
    branch_of.update(dict.fromkeys((op.id for op in small.ops), large))
    return large
