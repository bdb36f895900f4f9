"""One process's records, sorted by kind and indexed."""

import bisect
import functools
import math
import operator
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

from graphlens.analysis import words
from graphlens.analysis.paths import condensed, prefixes
from graphlens.analysis.places import Places
from graphlens.trace import records
from graphlens.trace.reader import Trace
from graphlens.trace.records import MOST_SHARED, Backward, Crash, Graph, Leaf, Op, Step, StepFlag
from graphlens.trace.runs import Launch

LeafMask = int
"""A set of leaves, with the bit of each one's id set."""


def mask_of(leaves: Iterable[int]) -> LeafMask:
    return sum({1 << leaf for leaf in leaves if leaf})


def union(masks: Iterable[LeafMask]) -> LeafMask:
    return functools.reduce(operator.or_, masks, 0)


def leaves_in(mask: LeafMask) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class Process:
    def __init__(self, trace: Trace, launch: Launch, packages: Iterable[str] = ()) -> None:
        self.header, self.launch, self.rank = trace.header, launch, trace.header.rank
        self._by_kind: dict[type, list[Any]] = defaultdict(list)
        for record in trace.records:
            self._by_kind[type(record)].append(record)
        self._answers: dict[object, Any] = {}

        self.places = Places(trace.header.libraries, [*launch.packages, *packages], launch.directory)
        self.places.sites = {site.id: site for site in self.all(records.Site)}
        self.places.stacks = {stack.id: stack for stack in self.all(records.Stack)}
        self.leaves = {leaf.id: leaf for leaf in self.all(Leaf)}
        self.modules = {module.id: module for module in self.all(records.Module)}
        self.graphs = {graph.id: graph for graph in self.all(Graph)}
        self.leaf_sets = {0: 0} | {each.id: mask_of(each.leaves) for each in self.all(records.LeafSet)}
        self.step_at = {step.index: step for step in self.all(Step)}
        self.steps = [self.step_at[index] for index in sorted(self.step_at)]
        self.ops = {op.id: op for op in self.all(Op)}
        self.calls = {call.id: call for call in self.all(records.Call)}
        self.crashes = self.all(Crash)
        self.end = next(iter(self.all(records.End)[-1:]), None)

    def all[R: records.Record](self, kind: type[R]) -> list[R]:
        return self._by_kind[kind]

    def ask[T](self, question: Callable[[Process], T]) -> T:
        """Each question is worked out once."""
        if question not in self._answers:
            self._answers[question] = question(self)
        return self._answers[question]  # type: ignore[no-any-return]

    @cached_property
    def passes(self) -> dict[int, Backward]:
        """Of the steps that are on the tape."""
        traced = (each for each in self.all(Backward) if each.step in self.step_at)
        return {each.step: each for each in traced if self.step_at[each.step].flags & StepFlag.TRACED}

    @cached_property
    def series(self) -> dict[int, list[Step]]:
        """By stack."""
        grouped: dict[int, list[Step]] = defaultdict(list)
        for step in self.steps:
            grouped[step.stack].append(step)
        return dict(grouped)

    @cached_property
    def parameters(self) -> LeafMask:
        """As opposed to plain tensors that require a gradient."""
        return mask_of(leaf.id for leaf in self.leaves.values() if leaf.parameter)

    @cached_property
    def reused(self) -> dict[int, int]:
        """For each step whose nodes a later step reached, the first that did."""
        users: dict[int, int] = {}
        for step in self.steps:
            if step.shared:
                is_abridged = len(step.shared) == MOST_SHARED
                between = range(max(step.shared[0], step.index - 1000), step.shared[-1]) if is_abridged else ()
                for earlier in (*step.shared, *between):
                    users.setdefault(earlier, step.index)
        return users

    @cached_property
    def update_steps(self) -> list[int]:
        return sorted(update.after for update in self.all(records.Update))

    def has_optimizer_step_between(self, first: int, last: int) -> bool:
        return bisect.bisect_left(self.update_steps, first) < bisect.bisect_left(self.update_steps, last)

    @property
    def ended_normally(self) -> bool:
        return self.end is not None and not (self.end.raised or self.end.stopped)

    def reached_by(self, step: Step) -> LeafMask:
        return self.leaf_sets[step.leaves]

    def is_fatal(self, crash: Crash) -> bool:
        """As opposed to an error that the script caught once and got over."""
        succeeded = [step.index for step in self.steps if not step.flags & StepFlag.FAILED]
        if sum(other.stack == crash.stack for other in self.crashes) > 2 or not succeeded:
            return True
        in_thread = self.places.frames(crash.stack)[0].function.startswith("Thread.")
        return succeeded[-1] < crash.step and (self.launch.exit_code != 0 or in_thread)

    def leaf_name(self, leaf: int) -> str:
        record = self.leaves.get(leaf)
        if record is None or record.name:
            return record.name if record else "a tensor"
        made = self.places.of(record.stack)
        return (
            (made.target.removesuffix(".requires_grad") or f"the tensor from line {made.line}") if made else "a tensor"
        )

    def names_for(self, mask: LeafMask) -> list[str]:
        """The fewest names that cover these leaves and no others: a module's for all of its parameters."""
        chosen = set(leaves_in(mask))
        others = {
            prefix
            for leaf in self.leaves.values()
            if leaf.id not in chosen and leaf.module
            for prefix in prefixes(leaf.name)
        }
        names = (
            next((prefix for prefix in prefixes(name) if prefix not in others), name)
            if self.leaves[leaf].module
            else name
            for leaf in sorted(chosen)
            if leaf in self.leaves and (name := self.leaf_name(leaf))
        )
        return list(dict.fromkeys(names))

    def describe(self, mask: LeafMask) -> tuple[str, str]:
        """Such as "encoder" and "4 parameters, 1.2M values"."""
        leaves = [self.leaves[leaf] for leaf in leaves_in(mask) if leaf in self.leaves]
        values = sum(math.prod(leaf.shape) for leaf in leaves)
        noun = "parameter" if all(leaf.parameter for leaf in leaves) else "tensor"
        amount = f"{words.counted(len(leaves), noun)}, {words.rounded(values)} value{'s' * (values != 1)}"
        return words.listed(condensed(self.names_for(mask))), amount

    def trace_command(self, first: int, last: int) -> str:
        return f"graphlens run --trace {max(first, 1)}:{last} {shlex.join(self.launch.arguments)}".strip()
