"""The walk over `grad_fn.next_functions`, which every step gets."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from graphlens.capture.internals import AccumulateGrad, Node, local_function_name, sequence_number

Outline = list[Any]
"""For each node in turn, the indices of its inputs and then its kind: its type, or a name for that."""


class Walk(Struct):
    """A graph in breadth-first order. It keeps the graph alive, so drop it soon."""

    nodes: list[Node]
    outline: Outline
    roots: int
    complete: bool

    def name_local_kinds(self) -> bool:
        """A Function that is defined in a function may be new at each call. Its name lasts, and keeps nothing alive."""
        names = {kind: name for kind in set(map(type, self.nodes)) if (name := local_function_name(kind))}
        if names:
            self.outline = list(map(names.get, self.outline, self.outline))
        return bool(names)

    def inputs(self) -> Iterator[list[int]]:
        """Each node's inputs."""
        inputs: list[int] = []
        for entry in self.outline:
            if type(entry) is int:
                inputs.append(entry)
            else:
                yield inputs
                inputs = []


def walk(roots: Iterable[Node], floor: int = 0, budget: int = 0) -> Walk:
    """Of the nodes made before sequence number `floor`, only the first `budget` are followed."""
    index: dict[Node, int] = {}
    nodes: list[Node] = []
    outline: Outline = []
    for root in roots:
        if root not in index:
            index[root] = len(nodes)
            nodes.append(root)
    count = root_count = len(nodes)
    for node in nodes:
        if not floor or sequence_number(node) >= floor or (budget := budget - 1) >= 0:
            for child, _ in node.next_functions:
                if child in index:
                    outline.append(index[child])
                elif child is not None:
                    index[child] = count
                    outline.append(count)
                    nodes.append(child)
                    count += 1
        outline.append(type(node))
    return Walk(nodes, outline, root_count, budget >= 0)


def nodes_since(roots: Iterable[Node], start: int, most: int) -> list[Node]:
    """The nodes behind `roots` that were made at sequence number `start` or later. It stops at `most`."""
    found: dict[Node, None] = {}
    pending = list(roots)
    for node in pending:
        is_new = node is not None and type(node) is not AccumulateGrad and sequence_number(node) >= start
        if is_new and node not in found:
            found[node] = None
            if len(found) == most:
                break
            for child, _ in node.next_functions:
                pending.append(child)
    return list(found)


def leading_to(graph: Walk, targets: Iterable[int]) -> set[int]:
    """The nodes that a pass has to run to give `targets` their gradient."""
    users: list[list[int]] = [[] for _ in graph.nodes]
    for position, inputs in enumerate(graph.inputs()):
        for child in inputs:
            users[child].append(position)
    needed: set[int] = set()
    pending = list(targets)
    for position in pending:
        fresh = set(users[position]) - needed
        needed |= fresh
        pending += fresh
    return needed
