"""Walks and counts a step's graph at a cost that does not grow with the history that has leaked into it."""

from collections.abc import Collection
from dataclasses import dataclass, field

from graphlens.capture import internals
from graphlens.capture.internals import Node
from graphlens.capture.leaves import Leaves
from graphlens.capture.lifetimes import Encounter
from graphlens.capture.saved import slots_of
from graphlens.capture.totals import SavedReader
from graphlens.capture.walker import Walk, walk
from graphlens.trace.records import MOST_SHARED, Step, StepFlag

FIRST_CREDIT = 200_000
"""Old nodes may be walked again as long as credit lasts. Each step earns some, in step with its new nodes."""
ALWAYS_REWALKED = 16
MOST_DESCRIBED = 2000


@dataclass(slots=True)
class Series:
    """The steps that have one call stack."""

    steps: int = 0
    """Leaving out those that took the short way."""
    iteration: int = 0
    last_step: int = 0
    cutoff: int = 0
    """The sequence number at the last of them."""
    earlier_cutoff: int = 0
    old_nodes: int = 0
    old_bytes: int = 0
    structure: int = 0
    leaves: frozenset[int] = frozenset()
    leaf_set: int = 0
    missed: set[int] = field(default_factory=set)

    def advance(self, step: Step) -> None:
        self.steps, self.last_step, self.structure = self.steps + 1, step.index, step.structure
        self.earlier_cutoff, self.cutoff = self.cutoff, internals.next_sequence_number()


class History:
    def __init__(self, leaves: Leaves) -> None:
        self.parameters = leaves.storages.entries
        self.credit = FIRST_CREDIT

    def walk(self, roots: list[Node], series: Series, tracing: bool) -> Walk:
        """The nodes of the last two iterations are always walked. Older ones, the last step has counted."""
        if not series.old_nodes:
            return walk(roots)
        if series.old_nodes <= self.credit and not (tracing and series.old_nodes > MOST_DESCRIBED):
            graph = walk(roots)
            self.credit += max(len(graph.nodes) - series.old_nodes, 0) - series.old_nodes
        else:
            graph = walk(roots, series.earlier_cutoff, ALWAYS_REWALKED)
            self.credit += len(graph.nodes) // 8
        return graph

    def count(self, step: Step, series: Series, graph: Walk, met: Encounter) -> Collection[int]:
        """Fills in what the step shares with earlier ones. Returns the positions of its old nodes."""
        old: list[int] = []
        walkers = sorted(set(met.last_walkers))
        step.shared = (*walkers[:1], *walkers[1:][1 - MOST_SHARED :])
        if met.first_walker <= series.last_step or not graph.complete:
            numbers = list(map(internals.sequence_number, graph.nodes))
            old = [position for position, number in enumerate(numbers) if number < series.cutoff]
            new = (node for node, number in zip(graph.nodes, numbers) if number >= series.cutoff)
            saves_nothing_new = all(slots_of(node).attributes == () for node in new)  # as a row of a Jacobian
            step.old_nodes = len(old)
            step.old_bytes = step.saved_bytes if saves_nothing_new else self._saved_by(graph, old)
            if not graph.complete:
                self._add_unwalked(step, series, graph, [each for each in old if numbers[each] < series.earlier_cutoff])
        series.old_nodes, series.old_bytes = step.old_nodes, step.old_bytes
        return set(old) if old else ()

    def _add_unwalked(self, step: Step, series: Series, graph: Walk, rewalked: list[int]) -> None:
        nodes = max(series.old_nodes - len(rewalked), 0)
        size = max(series.old_bytes - self._saved_by(graph, rewalked), 0)
        step.nodes += nodes
        step.old_nodes += nodes
        step.saved_bytes += size
        step.old_bytes += size
        step.flags |= StepFlag.APPROXIMATE

    def _saved_by(self, graph: Walk, positions: list[int]) -> int:
        nodes = [graph.nodes[position] for position in positions]
        return SavedReader().totals(nodes, self.parameters)[0]
