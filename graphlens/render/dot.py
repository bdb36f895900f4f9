"""A diagram in Graphviz's language."""

import itertools
from collections import Counter
from dataclasses import dataclass, field

import graphviz

from graphlens.analysis.diagram import Diagram, Edge, Item, Note
from graphlens.analysis.paths import prefixes
from graphlens.render import looks


@dataclass
class Box:
    path: str = ""
    items: list[int] = field(default_factory=list)
    boxes: dict[str, Box] = field(default_factory=dict)


def box_paths(items: list[Item]) -> list[list[str]]:
    """For each item, the modules that get a box around it: those that hold more than the next one inside."""
    paths = [[path for path in prefixes(item.module) if path] for item in items]
    counts = Counter(path for found in paths for path in found)
    redundant = {
        outer for found in paths for outer, inner in itertools.pairwise(found) if counts[outer] == counts[inner]
    }
    # A layer that is called here and there, as a shared ReLU is, would pull those places together.
    stretches = Counter(module for module, _ in itertools.groupby(item.module for item in items))
    outers = {outer for found in paths for outer in found[:-1]}
    redundant |= {module for module, count in stretches.items() if count > 1 and module not in outers}
    return [[path for path in found if counts[path] > 1 and path not in redundant] for found in paths]


def notes_by_item(diagram: Diagram) -> dict[int, list[Note]]:
    """Each finding is spelled out once, on the last item that it marks."""
    last = {mark: index for index, item in enumerate(diagram.items) for mark in item.marks}
    return {index: [diagram.notes[mark] for mark in last if last[mark] == index] for index in last.values()}


def edge_looks(diagram: Diagram) -> list[tuple[int, int, looks.Attributes]]:
    """Of edges with the same label, only the last shows it."""
    labelled = {edge.label: key for key, edge in diagram.edges.items()}
    return [
        (*key, looks.edge_look(edge if labelled[edge.label] == key else Edge(edge.link)))
        for key, edge in diagram.edges.items()
    ]


def to_dot(diagram: Diagram) -> str:
    graph = graphviz.Digraph(
        "graphlens",
        graph_attr={**looks.GRAPH, "label": looks.heading(diagram)},
        node_attr=looks.NODE,
        edge_attr=looks.EDGE,
    )
    top = Box()
    for index, paths in enumerate(box_paths(diagram.items)):
        box = top
        for path in paths:
            box = box.boxes.setdefault(path, Box(path))
        box.items.append(index)
    _fill(graph, top, diagram, notes_by_item(diagram), max((item.size for item in diagram.items), default=0))
    for source, target, look in edge_looks(diagram):
        graph.edge(f"n{source}", f"n{target}", **look)
    return str(graph.source)


def _fill(graph: graphviz.Digraph, box: Box, diagram: Diagram, notes: dict[int, list[Note]], largest: int) -> None:
    for index in box.items:
        item = diagram.items[index]
        graph.node(f"n{index}", **looks.item_look(item, box.path, largest, notes.get(index, [])))
    for inner in box.boxes.values():
        with graph.subgraph(name=f"cluster_{_first_item(inner)}_{len(inner.path)}") as cluster:
            cluster.attr(label=box_label(inner.path, box.path), **looks.CLUSTER)
            _fill(cluster, inner, diagram, notes, largest)


def box_label(path: str, outer: str) -> str:
    return looks.lines([looks.font(looks.clipped(looks.relative(path, outer)), 10, bold=True)])


def _first_item(box: Box) -> int:
    return box.items[0] if box.items else _first_item(next(iter(box.boxes.values())))
