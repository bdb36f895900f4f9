"""A step's graph, with the lines that can be known for it."""

from collections.abc import Iterator

import msgspec

from graphlens.analysis.process import Process
from graphlens.trace.naming import node_stem
from graphlens.trace.records import Graph, Node, Step


def inputs_first(graph: Graph) -> Iterator[int]:
    """The positions of all nodes, each after those of its inputs."""
    nodes = graph.nodes
    waiting = [0] * len(nodes)
    for node in nodes:
        for child in node.inputs:
            waiting[child] += 1
    order = [position for position, count in enumerate(waiting) if not count]
    for position in order:
        for child in nodes[position].inputs:
            waiting[child] -= 1
            if not waiting[child]:
                order.append(child)
    return reversed(order)


def fingerprints(graph: Graph) -> list[int]:
    """Equal for two nodes that compute the same from the same leaves."""
    prints = [0] * len(graph.nodes)
    for position in inputs_first(graph):
        node = graph.nodes[position]
        prints[position] = hash((node.kind, node.leaf, *(prints[child] for child in node.inputs)))
    return prints


def has_lines(graph: Graph) -> bool:
    return any(node.stack for node in graph.nodes)


def _by_structure(process: Process) -> dict[int, Graph]:
    """The description with the most lines for each structure."""
    ranked = sorted(
        process.graphs.values(),
        key=lambda graph: (has_lines(graph), bool(graph.nodes) and bool(graph.nodes[-1].stack), -graph.id),
    )
    return {graph.structure: graph for graph in ranked if graph.structure}


def graph_of(process: Process, step: Step) -> Graph | None:
    """An untraced step takes the lines of a traced one that has the same structure."""
    graph = process.graphs.get(step.graph)
    if graph is None or all(node.stack or not node.inputs for node in graph.nodes):
        return graph
    twin = process.ask(_by_structure).get(step.structure)
    if twin is None or twin is graph:
        return graph
    return msgspec.structs.replace(
        graph, nodes=[_with_line(node, other) for node, other in zip(graph.nodes, twin.nodes)]
    )


def similar_graph(process: Process, step: Step) -> Graph | None:
    """For a step that was not described, one with the same structure but other sizes."""
    return graph_of(process, step) or process.ask(_by_structure).get(step.structure)


def _with_line(node: Node, other: Node) -> Node:
    if node.stack:
        return node
    return msgspec.structs.replace(node, stack=other.stack, op=other.op, group=other.group, module=other.module)


def stack_of_node(process: Process, step: Step, position: int) -> int:
    """Failing all else, that of a node in a traced graph that computes the same."""
    graph = similar_graph(process, step)
    if graph is None or not 0 <= position < len(graph.nodes):
        return 0
    if graph.nodes[position].stack:
        return graph.nodes[position].stack
    wanted = fingerprints(graph)[position]
    for other in filter(has_lines, reversed(process.graphs.values())):
        for node, fingerprint in zip(other.nodes, fingerprints(other)):
            if fingerprint == wanted and node.stack:
                return node.stack
    return 0


FORWARD_NAMES = {"Addmm": "linear", "Mm": "matmul", "Bmm": "matmul", "CompiledFunction": "compiled region", "T": "t"}
OP_NAMES = {"__getitem__": "index", "__setitem__": "index assignment", "CompiledFunctionBackward": "compiled region"}


def op_name(name: str) -> str:
    return OP_NAMES.get(name) or (name.strip("_") if name.startswith("__") else name)


def forward_name(node: Node) -> str:
    """`linear`, not `AddmmBackward0`."""
    if node.op and node.op != "autograd.grad" and (node.op in OP_NAMES or "Backward" not in node.op):
        return op_name(node.op)
    stem = node_stem(node.kind)
    snake = "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in stem)
    return FORWARD_NAMES.get(stem) or snake.strip("_").removeprefix("native_")
