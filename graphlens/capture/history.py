"""Walks a step's graph at a cost that does not grow with the history that has leaked into it."""

from dataclasses import dataclass, field

from graphlens.capture import internals
from graphlens.capture.internals import Node
from graphlens.capture.walker import Walk, walk

FIRST_CREDIT = 200_000
"""Old nodes may be walked again as long as credit lasts. Each step earns as much as it has new nodes."""
ALWAYS_REWALKED = 32
MOST_DESCRIBED = 2000


@dataclass(slots=True)
class Series:
    """The steps that have one call stack."""

    last_step: int = 0
    cutoff: int = 0
    """The sequence number at the last of them."""
    earlier_cutoff: int = 0
    old_nodes: int = 0
    old_bytes: int = 0
    leaves: frozenset[int] = frozenset()
    leaf_set: int = 0
    missed: set[int] = field(default_factory=set)


class History:
    def __init__(self) -> None:
        self.credit = FIRST_CREDIT

    def walk(self, roots: list[Node], series: Series, tracing: bool) -> Walk:
        """The nodes of the last two iterations are always walked. Older ones, the last step has counted."""
        if series.old_nodes <= self.credit and not (tracing and series.old_nodes > MOST_DESCRIBED):
            self.credit -= series.old_nodes
            graph = walk(roots)
            self.credit += len(graph.nodes) - series.old_nodes if series.old_nodes else 0
        else:
            graph = walk(roots, series.earlier_cutoff, ALWAYS_REWALKED)
            self.credit += len(graph.nodes) // 8
        return graph


def made_before(graph: Walk, cutoff: int) -> list[int]:
    return [
        position
        for position, number in enumerate(map(internals.sequence_number, graph.nodes))
        if number < cutoff
    ]
