"""What is worked out once for each graph structure, and reused at every step that has it."""

from dataclasses import dataclass

from graphlens.capture.internals import AccumulateGrad
from graphlens.capture.totals import SavedReader
from graphlens.capture.walker import Walk

MOST_STRUCTURES = 20_000
MOST_CACHED_NODES = 200_000


@dataclass(slots=True)
class Structure:
    id: int
    reader: SavedReader
    accumulators: list[int]
    sources: list[int]
    """Nodes with only leaves for inputs. Any node that lives, or is reached, implies one of these."""


class Structures:
    def __init__(self) -> None:
        self.ids: dict[int, int] = {}
        self.cache: dict[int, Structure] = {}
        self.cached_nodes = 0
        self.edge_kinds: set[tuple[type, type | None]] = set()

    def of(self, graph: Walk) -> tuple[Structure, bool]:
        """Also tells whether the graph has a kind of node or edge that no earlier one had."""
        signature = graph.signature()
        if structure := self.cache.get(signature):
            return structure, False
        if len(self.ids) < MOST_STRUCTURES:
            self.ids.setdefault(signature, len(self.ids) + 1)
        if self.cached_nodes > MOST_CACHED_NODES:
            self.cache.clear()
            self.cached_nodes = 0
        self.cached_nodes += len(graph.nodes) + 50
        known = len(self.edge_kinds)
        structure = self.cache[signature] = self._study(graph, self.ids.get(signature, 0))
        return structure, len(self.edge_kinds) > known

    def _study(self, graph: Walk, number: int) -> Structure:
        kinds = list(map(type, graph.nodes))
        accumulators, sources = [], []
        position, is_source, note = 0, True, self.edge_kinds.add
        for edge in graph.edges:
            if edge >= 0:
                note((kinds[position], kinds[edge]))
                is_source = is_source and kinds[edge] is AccumulateGrad
                continue
            if kinds[position] is AccumulateGrad:
                accumulators.append(position)
            elif is_source:
                sources.append(position)
            position, is_source = position + 1, True
        return Structure(number, SavedReader(graph.nodes), accumulators, sources)
