"""What is worked out once for each graph structure, and reused at every step that has it."""

from dataclasses import dataclass
from itertools import accumulate, compress, count
from operator import not_

from graphlens.capture.internals import AccumulateGrad
from graphlens.capture.totals import SavedReader
from graphlens.capture.walker import Walk

MOST_STRUCTURES = 20_000
MOST_CACHED_NODES = 200_000


@dataclass(slots=True)
class Structure:
    id: int
    signature: int
    reader: SavedReader
    accumulators: list[int]
    sources: list[int]
    """Nodes with only leaves for inputs. Any node that lives, or is reached, implies one of these."""


class Structures:
    def __init__(self) -> None:
        self.ids: dict[int, int] = {}
        self.cache: dict[int, Structure] = {}
        self.cached_nodes = 0
        self.edge_kinds: set[tuple[type | None, type | None]] = set()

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
        structure = self.cache[signature] = self._study(graph, signature)
        return structure, len(self.edge_kinds) > known

    def _study(self, graph: Walk, signature: int) -> Structure:
        """This runs at every step of a model whose graph keeps changing, so its loops are left to C."""
        kinds: list[type | None] = [*map(type, graph.nodes), None]  # the end of a node's edges, -1, picks the None
        owners = list(accumulate(map((-1).__eq__, graph.edges)))
        self.edge_kinds.update(zip(map(kinds.__getitem__, owners), map(kinds.__getitem__, graph.edges)))
        is_op = [kind is not AccumulateGrad and kind is not None for kind in kinds]
        with_ops_for_inputs = compress(owners, map(is_op.__getitem__, graph.edges))
        sources = sorted(set(compress(count(), is_op)).difference(with_ops_for_inputs))
        accumulators = list(compress(count(), map(not_, is_op[:-1])))
        return Structure(self.ids.get(signature, 0), signature, SavedReader(graph.nodes), accumulators, sources)
