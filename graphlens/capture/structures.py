"""What is worked out once for each graph structure, and reused at every step that has it."""

from collections import OrderedDict, defaultdict
from dataclasses import dataclass

from graphlens.capture.internals import AccumulateGrad, Transpose
from graphlens.capture.totals import SavedReader
from graphlens.capture.walker import Walk

MOST_STRUCTURES = 20_000
MOST_CACHED_NODES = 600_000
OWN_WEIGHT = 50
"""The memory that a structure takes whatever its size, counted in nodes."""
KEPT_AT_FIRST_SIGHT = 200
"""In a run with more structures than this, most never come again."""


@dataclass(slots=True)
class Structure:
    id: int
    weight: int
    """In the cache."""
    has_local_kinds: bool
    reader: SavedReader
    accumulators: list[int]
    sources: list[int]
    """Nodes with only leaves for inputs. Any node that lives, or is reached, implies one of these.

    A transposed weight counts as a leaf: it holds nothing, and each linear layer would add one.
    """


class Structures:
    def __init__(self) -> None:
        self.ids: dict[int, int] = {}
        self.cache: OrderedDict[int, Structure] = OrderedDict()
        self.cached_nodes = 0
        self.input_kinds: dict[object, set[object]] = defaultdict(set)
        """For each kind of node, the kinds that it has been seen to lead to."""

    def of(self, graph: Walk) -> tuple[Structure, bool]:
        """Also tells whether the graph has a kind of node or edge that no earlier one had."""
        signature = hash(tuple(graph.outline))
        if has_local_kinds := signature not in self.cache and graph.name_local_kinds():
            signature = hash(tuple(graph.outline))
        if structure := self.cache.get(signature):
            return structure, False
        is_worth_keeping = signature in self.ids or len(self.ids) < KEPT_AT_FIRST_SIGHT
        if len(self.ids) < MOST_STRUCTURES:
            self.ids.setdefault(signature, len(self.ids) + 1)
        weight = len(graph.nodes) + OWN_WEIGHT
        structure = Structure(self.ids.get(signature, 0), weight, has_local_kinds, SavedReader(), [], [])
        if is_worth_keeping:
            self._keep(signature, structure)
        return structure, self._study(graph, structure)

    def _keep(self, signature: int, structure: Structure) -> None:
        while self.cached_nodes > MOST_CACHED_NODES:
            self.cached_nodes -= self.cache.popitem(last=False)[1].weight
        self.cached_nodes += structure.weight
        self.cache[signature] = structure

    def _study(self, graph: Walk, structure: Structure) -> bool:
        """One pass, since a model whose graph keeps changing comes here at every step."""
        kinds, input_kinds = [entry for entry in graph.outline if type(entry) is not int], self.input_kinds
        known_kinds, has_new_edges = len(input_kinds), False
        entries = iter(graph.outline)
        for position, kind in enumerate(kinds):
            seen, has_only_leaves = input_kinds[kind], True
            for entry in entries:
                if entry is kind:
                    break
                if (input_kind := kinds[entry]) not in seen:
                    seen.add(input_kind)
                    has_new_edges = True
                if input_kind is not AccumulateGrad and input_kind is not Transpose:
                    has_only_leaves = False
            if has_only_leaves and kind is not Transpose:
                (structure.accumulators if kind is AccumulateGrad else structure.sources).append(position)
        return has_new_edges or len(input_kinds) > known_kinds
