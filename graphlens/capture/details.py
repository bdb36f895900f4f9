"""Describes a walked graph in full: each node's line, module, shape and saved tensors."""

from collections.abc import Collection

import msgspec
from torch import Tensor

from graphlens.capture import internals
from graphlens.capture.leaves import Leaves
from graphlens.capture.lifetimes import Tag
from graphlens.capture.saved import Held, held_by, is_parameter_storage, shape_of, storages_of
from graphlens.capture.structures import Structure
from graphlens.capture.walker import Walk
from graphlens.trace.records import Gap, Graph, Node, Saved, Storage

MOST_NODES = 250_000
FIRST_CREDIT = 1000
NODES_PER_CREDIT = 400
"""Graphs of untraced steps are described only so far as that stays a small part of all walking."""
MOST_REMEMBERED = 10_000


class Details:
    def __init__(self, leaves: Leaves) -> None:
        self.leaves = leaves
        self.writer = leaves.writer
        self.count = 0
        self.credit: float = FIRST_CREDIT
        self.by_outline: dict[int, int] = {}
        self.by_lines: dict[int, int] = {}
        self.by_content: dict[int, int] = {}

    def graph_of(
        self,
        graph: Walk,
        structure: Structure,
        saved: int,
        leaves: Collection[int],
        tags: list[Tag | None] | None = None,
        old: Collection[int] = (),
        targets: tuple[int, ...] = (),
        wanted: bool = False,
    ) -> int:
        """The id of a description, or 0. One is made if it is `wanted`, or new and affordable."""
        size = len(graph.nodes)
        self.credit += size / NODES_PER_CREDIT
        if size > MOST_NODES:
            self.writer.add(Gap(f"Graphs of more than {MOST_NODES:,} nodes are counted, but not described."))
            return 0
        outline = hash((structure.id, saved, len(old), targets, tuple(leaves), *structure.reader.sizes))
        lines = hash((outline, *[tag and (tag.stack, tag.module, tag.shape) for tag in tags])) if tags else 0
        if known := self.by_lines.get(lines) or (not wanted and self.by_outline.get(outline)):
            return known
        if not wanted:
            if self.credit < size:
                return 0
            self.credit -= size
        record = self._describe(graph, structure.id, tags or [None] * size, old, targets)
        content = hash(msgspec.msgpack.encode(record))
        if len(self.by_outline) + len(self.by_lines) + len(self.by_content) > MOST_REMEMBERED:
            self.by_outline, self.by_lines, self.by_content = {}, {}, {}
        if content not in self.by_content:
            self.by_content[content] = record.id = self.count = self.count + 1
            self.writer.add(record)
        if structure.id:
            self.by_outline[outline] = self.by_content[content]
            if tags:
                self.by_lines[lines] = self.by_content[content]
        return self.by_content[content]

    def _describe(
        self, graph: Walk, structure: int, tags: list[Tag | None], old: Collection[int], targets: tuple[int, ...]
    ) -> Graph:
        record = Graph(0, structure, [], [], graph.roots, targets)
        storages: dict[object, int] = {}
        groups: dict[Tag, int] = {}
        for position, (node, inputs, tag) in enumerate(zip(graph.nodes, graph.inputs(), tags)):
            kind = type(node).__name__
            described = Node(
                node.name() if kind == "CppFunction" else kind, tuple(inputs), internals.output_shape(node)
            )
            if tag:
                described.stack, described.op, described.module = tag.stack, tag.name, tag.module
                described.group = groups.setdefault(tag, position)
            if type(node) is internals.AccumulateGrad:
                leaf = self.leaves.table.get(node.variable)
                described.leaf = leaf.record.id if leaf else 0
            else:
                described.saved = tuple(part for held in held_by(node) for part in self._saved(held, record, storages))
            described.old = position in old
            record.nodes.append(described)
        return record

    def _saved(self, held: Held, record: Graph, positions: dict[object, int]) -> list[Saved]:
        tensor = held.tensor
        storages = [] if tensor is None else storages_of(tensor)
        if tensor is None or not storages:
            return [Saved(held.slot, (), "", 0, -1, held.packed)]
        parts = []
        for storage in storages:
            if storage not in positions:
                positions[storage] = len(record.storages)
                record.storages.append(Storage(storage.nbytes(), str(storage.device)))
            described = record.storages[positions[storage]]
            described.parameter |= is_parameter_storage(storage, tensor, self.leaves.storages.entries)
            size = min(_own_size(tensor), described.size)
            dtype = str(tensor.dtype).removeprefix("torch.")
            parts.append(Saved(held.slot, shape_of(tensor), dtype, size, positions[storage], held.packed))
        return parts


def _own_size(tensor: Tensor) -> int:
    return int(tensor.numel()) * tensor.element_size()
