"""Pairs the nodes of two graphs by what they do and where they sit, not by id or line number."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from graphlens.analysis.graphs import inputs_first
from graphlens.analysis.memory import module_name
from graphlens.analysis.paths import prefixes
from graphlens.analysis.process import Process
from graphlens.trace.records import Graph


@dataclass
class Side:
    process: Process
    graph: Graph

    def roots(self) -> list[str]:
        """The variables that hold its outermost modules and bare leaves."""
        names = [self.process.leaf_name(node.leaf) for node in self.graph.nodes if node.leaf]
        return list(dict.fromkeys(prefixes(name)[0] for name in names))


def renamings(before: Side, after: Side) -> dict[str, str]:
    """If as many variables are gone as are new, they have been renamed."""
    old, new = before.roots(), after.roots()
    gone, fresh = [name for name in old if name not in new], [name for name in new if name not in old]
    return dict(zip(gone, fresh)) if len(gone) == len(fresh) else {}


def renamed(name: str, renaming: dict[str, str]) -> str:
    root = prefixes(name)[0] if renaming else ""
    return renaming.get(root, root) + name[len(root) :]


def _keys(side: Side, renaming: dict[str, str], with_modules: bool) -> Iterator[Sequence[Hashable]]:
    """Ways to tell each node from the others, strictest first."""
    nodes, order = side.graph.nodes, list(inputs_first(side.graph))
    own = []
    for node in nodes:
        leaf = side.process.leaves.get(node.leaf)
        place = leaf.name if leaf else module_name(side.process, node) * with_modules
        own.append(hash((node.kind, renamed(place, renaming))))
    above, below = [0] * len(nodes), [0] * len(nodes)
    for position in order:
        above[position] = hash((own[position], *map(above.__getitem__, nodes[position].inputs)))
    for position in reversed(order):
        for child in nodes[position].inputs:
            below[child] += hash((own[position], below[position]))
    for far in ([above, below], [above], [below]):
        yield list(zip(own, *far))
    inputs, users = [hash(tuple(own[child] for child in node.inputs)) for node in nodes], [0] * len(nodes)
    for position, node in enumerate(nodes):
        for child in node.inputs:
            users[child] += own[position]
    for near in ([inputs, users], [inputs], [users], []):
        yield list(zip(own, *near))
    yield [object() if node.leaf else (node.kind, around) for node, around in zip(nodes, zip(inputs, users))]


def match(before: Side, after: Side, renaming: dict[str, str]) -> dict[int, int]:
    """Positions in the later graph, by position in the earlier one."""
    with_modules = all(any(node.module for node in side.graph.nodes) for side in (before, after))
    pairs: dict[int, int] = {}
    for old, new in zip(_keys(before, renaming, with_modules), _keys(after, {}, with_modules)):
        taken, free = set(pairs.values()), defaultdict[Hashable, deque[int]](deque)
        for position, key in enumerate(new):
            if position not in taken:
                free[key].append(position)
        for position, key in enumerate(old):
            if position not in pairs and free.get(key):
                pairs[position] = free[key].popleft()
        if len(pairs) == min(len(old), len(new)):
            break
    return pairs
