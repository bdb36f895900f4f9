"""Who holds a step's saved bytes."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from graphlens.analysis import words
from graphlens.analysis.graphs import forward_name, inputs_first
from graphlens.analysis.paths import prefixes
from graphlens.analysis.process import Process
from graphlens.trace.records import Graph, Node, Saved, Storage

MOST_MODULE_ROWS = 24
PINNING_RATIO = 4
EARLIER = "(earlier steps)"
NO_MODULE = "(no module)"


class By(StrEnum):
    MODULE = "module"
    LINE = "line"
    OP = "op"
    TENSOR = "tensor"


@dataclass
class Row:
    name: str
    device: str
    size: int = 0
    """Each storage counts for the first op that saved it, so rows add up."""
    only: int = 0
    """Of storages that nothing outside this row has saved."""
    storages: int = 0
    note: str = ""


def module_name(process: Process, node: Node) -> str:
    module = process.modules.get(node.module)
    return module.name if module else ""


def savers(graph: Graph) -> dict[int, list[tuple[Node, Saved]]]:
    """For each storage that is not a parameter's, who saved it, in forward order."""
    found: dict[int, list[tuple[Node, Saved]]] = defaultdict(list)
    for position in inputs_first(graph):
        for saved in graph.nodes[position].saved:
            if saved.storage >= 0 and not graph.storages[saved.storage].parameter:
                found[saved.storage].append((graph.nodes[position], saved))
    return found


def rows(process: Process, graph: Graph, by: By, depth: int | None = None) -> list[Row]:
    """Largest first. Without a `depth`, modules are split as finely as still makes a short table."""
    held = savers(graph)
    if by is By.TENSOR:
        table = [_tensor_row(process, graph.storages[storage], users) for storage, users in held.items()]
    elif by is By.MODULE:
        names = {module_name(process, node) for users in held.values() for node, _ in users}
        paths = {name: prefixes(name) for name in names}
        if depth is None:
            fitting = (
                each for each in range(2, 20) if len({path[:each][-1] for path in paths.values()}) <= MOST_MODULE_ROWS
            )
            depth = max(fitting, default=2)
        table = _grouped(graph, held, lambda node: paths[module_name(process, node)][:depth][-1] or NO_MODULE)
    elif by is By.LINE:
        table = _grouped(graph, held, lambda node: str(process.places.of(node.stack) or "(no line)"))
    else:
        table = _grouped(graph, held, forward_name)
    return sorted(table, key=lambda row: (row.device, -row.size, -row.only))


def _grouped(graph: Graph, held: dict[int, list[tuple[Node, Saved]]], name_of: Callable[[Node], str]) -> list[Row]:
    table: dict[tuple[str, str], Row] = {}
    for position, users in held.items():
        storage = graph.storages[position]
        names = [EARLIER if node.old else name_of(node) for node, _ in users]
        row = table.setdefault((names[0], storage.device), Row(names[0], storage.device))
        row.size, row.storages = row.size + storage.size, row.storages + 1
        row.only += storage.size * (len(set(names)) == 1)
    return list(table.values())


def _tensor_row(process: Process, storage: Storage, users: list[tuple[Node, Saved]]) -> Row:
    node, saved = users[0]
    where = " ".join(filter(None, [module_name(process, node), str(process.places.of(node.stack) or "")]))
    name = f"{words.shape(saved.shape)} {saved.dtype}, {saved.slot} of {forward_name(node)}" + (
        f" ({where})" if where else ""
    )
    used = sum(each.size for _, each in users)
    note = "packed by a hook" if saved.packed else ""
    if used * PINNING_RATIO <= storage.size:
        note = f"a view of {words.size(used)} pins the whole storage"
    return Row(name, storage.device, storage.size, storage.size, 1, note)


def unseen(graph: Graph) -> Counter[str]:
    """How many saved tensors cannot be sized, by reason."""
    reasons = {
        "checkpoint": "recomputed by a checkpoint",
        "hook": "packed by a hook into something opaque",
        "": "hidden by their node",
    }
    return Counter(reasons[saved.packed] for node in graph.nodes for saved in node.saved if saved.storage < 0)
