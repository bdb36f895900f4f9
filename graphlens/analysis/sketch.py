"""Makes a diagram of a step: its graph, the branches that were cut from it, and the history behind it."""

from dataclasses import dataclass, field

from graphlens.analysis import words
from graphlens.analysis.cuts import causes
from graphlens.analysis.diagram import Diagram, Edge, Item, Link, Note, Role
from graphlens.analysis.flow import Cut, Flow
from graphlens.analysis.graphs import forward_name, graph_of, inputs_first, op_name, similar_graph
from graphlens.analysis.process import LeafMask, Process
from graphlens.analysis.stretches import qualified
from graphlens.trace.records import Graph, Node, Op, OpFlag, Step

MOST_DETACHED_OPS = 20_000


@dataclass
class Mark:
    """What a finding adds to a picture."""

    note: Note
    stack: int = 0
    cuts: list[Cut] = field(default_factory=list)
    leaves: LeafMask = 0
    ops: list[Op] = field(default_factory=list)
    """A graph of its own, which no step walks."""
    pile: str = ""


def is_in_place(name: str) -> bool:
    return name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))


def extent_of(step: Step) -> str:
    return f"{words.counted(step.nodes, 'node')}, {qualified(words.size(step.saved_bytes), step.flags)} saved"


class Sketch:
    def __init__(
        self, process: Process, step: Step | None, marks: list[Mark] | None = None, *, branches: bool = True
    ) -> None:
        self.process, self.step, self.marks = process, step, marks or []
        self.graph = step and similar_graph(process, step)
        self.diagram = Diagram(self._title(), notes=[mark.note for mark in self.marks])
        self.item_of_node: dict[int, int] = {}
        self.item_of_op: dict[int, int] = {}
        self.leaves_of_item: dict[int, LeafMask] = {}
        self.order: list[float] = []
        backward = process.passes.get(step.index) if step else None
        if step and self.graph:
            self._add_graph(
                step, self.graph, backward.ops if backward and len(backward.ops) == len(self.graph.nodes) else ()
            )
        if backward and branches:
            self._add_branches(self._cut_away(backward.roots, backward.at), backward.roots)
        for number, mark in enumerate(self.marks):
            self._add_branches([op for op in mark.ops if op.id not in self.item_of_op], ())
            self._add_mark(number, mark)
        self._sort()

    def _title(self) -> str:
        step = self.step
        if step is None:
            return "No backward pass"
        return f"Step {step.index}, {self.process.places.of(step.stack)}: {extent_of(step)}"

    def _new(self, item: Item, order: float, module: int = 0) -> int:
        if known := self.process.modules.get(module):
            item.module, item.kind = known.name, known.kind
        item.location = self.process.places.of(item.stack)
        self.order.append(order)
        return self.diagram.add(item)

    def _add_graph(self, step: Step, graph: Graph, ops: tuple[int, ...]) -> None:
        is_exact = graph_of(self.process, step) is not None
        if not is_exact:
            self.diagram.remark = "Shapes and sizes are those of another step with the same structure."
        nodes, items, item_of = graph.nodes, self.diagram.items, self.item_of_node
        counted = {position for position, storage in enumerate(graph.storages) if storage.parameter}
        groups: dict[int, int] = {}
        running = set(graph.targets)
        history = self._new(self._history(step), -1) if any(node.old for node in nodes) else None
        for order, position in enumerate(inputs_first(graph)):
            node = nodes[position]
            if node.kind == "AccumulateGrad" and position >= graph.roots:
                continue
            runs = not graph.targets or not running.isdisjoint(node.inputs)
            if runs:
                running.add(position)
            group = node.group if node.group >= 0 and node.op != "autograd.grad" else position
            if node.old and history is not None:
                index = history
            elif (index := groups.get(group, -1)) < 0:
                first = Item(self._name(node), Role.SKIPPED, stack=node.stack, in_place=is_in_place(node.op))
                index = groups[group] = self._new(
                    first, ops[position] if ops and ops[position] else order / len(nodes), node.module
                )
            item = items[index]
            item_of[position] = index
            if ops:
                self.item_of_op[ops[position]] = index
            if index != history:
                self._absorb(item, node, graph, counted, runs)
                item.is_root |= position < graph.roots
                item.detail = "gradient asked for here" if position in graph.targets else item.detail
            for child in node.inputs:
                if child not in item_of:
                    self._add_parameter(index, nodes[child].leaf)
                elif item_of[child] != index:
                    self.diagram.edges[item_of[child], index] = Edge()
        self.item_of_op.pop(0, None)

    def _name(self, node: Node) -> str:
        return self.process.leaf_name(node.leaf) if node.kind == "AccumulateGrad" else forward_name(node)

    @staticmethod
    def _absorb(item: Item, node: Node, graph: Graph, counted: set[int], runs: bool) -> None:
        item.shape = node.shape
        item.role = Role.LIVE if runs else item.role
        for saved in node.saved:
            if saved.storage not in counted and saved.storage >= 0:
                counted.add(saved.storage)
                item.size += graph.storages[saved.storage].size
        item.saved += node.saved

    def _history(self, step: Step) -> Item:
        earlier = [each for each in self.process.series[step.stack] if each.index < step.index]
        count = next((number for number, each in enumerate(reversed(earlier), 1) if not each.old_nodes), 1)
        grows = bool(earlier) and earlier[-1].old_nodes < step.old_nodes
        title = words.counted(count, "earlier step") if grows else "built before this iteration"
        return Item(title, Role.HISTORY, size=step.old_bytes, detail=words.counted(step.old_nodes, "node"))

    def _add_parameter(self, index: int, leaf: int) -> None:
        item, name = self.diagram.items[index], self.process.leaf_name(leaf)
        if item.role is not Role.HISTORY and name not in item.parameters:
            item.parameters += (name,)
            self.leaves_of_item[index] = self.leaves_of_item.get(index, 0) | 1 << leaf

    def _cut_away(self, roots: tuple[int, ...], at: int) -> list[Op]:
        """The ops that went into the loss by value since their leaves' last update, but are not in its graph."""
        ops = self.process.ops
        if roots and all(min(ops[op].args, default=1) > 0 for op in (*self.item_of_op, *roots) if op in ops):
            return [ops[root] for root in roots if root not in self.item_of_op and ops[root].flags & OpFlag.LEAF]
        flow = self.process.ask(Flow)
        seen, pending = set(roots), list(roots)
        for op in pending:
            is_history = op in self.item_of_op and self.diagram.items[self.item_of_op[op]].role is Role.HISTORY
            for source in () if is_history else map(abs, ops[op].args):
                if source in ops and source not in seen and (flow.fed(source, at) or source in self.item_of_op):
                    seen.add(source)
                    pending.append(source)
        return [ops[op] for op in sorted(pending)]

    def _add_branches(self, ops: list[Op], roots: tuple[int, ...]) -> None:
        """Ops with no call of their own are left out, and edges lead past them."""
        process, cut_stacks = self.process, {cut.op.stack for mark in self.marks for cut in mark.cuts}
        passing: dict[int, list[tuple[int, bool]]] = {}
        added = 0
        for op in ops:
            sources = [
                (each, is_value or arg < 0)
                for arg in op.args
                for each, is_value in passing.get(abs(arg), [(abs(arg), False)])
            ]
            is_drawn = op.id in self.item_of_op
            if op.flags & (OpFlag.LINK | OpFlag.LEAF) and not is_drawn and op.id not in roots:
                passing[op.id] = [*sources[:8], *([(op.id, False)] if op.flags & OpFlag.LEAF else [])]
                continue
            if not is_drawn and (added := added + 1) <= MOST_DETACHED_OPS:
                call = process.calls.get(op.call)
                title = "untraced graph" if op.flags & OpFlag.EARLIER else op_name(op.name)
                item = Item(
                    title,
                    Role.DETACHED,
                    shape=op.shape,
                    stack=op.stack,
                    is_root=op.id in roots,
                    in_place=bool(op.flags & OpFlag.WRITE),
                )
                item.size = sum(size for _, size in op.saved)
                self.item_of_op[op.id] = self._new(item, op.id, call.module if call else 0)
            if op.id in self.item_of_op:
                self._connect(op, sources, is_drawn, cut_stacks)

    def _connect(self, op: Op, sources: list[tuple[int, bool]], is_drawn: bool, cut_stacks: set[int]) -> None:
        index, edges = self.item_of_op[op.id], self.diagram.edges
        for source_id, is_value in sources:
            source = self.process.ops.get(source_id)
            if source and source.flags & OpFlag.LEAF and source_id not in self.item_of_op:
                if not is_drawn:
                    self._add_parameter(index, source.leaf)
            elif source and source_id in self.item_of_op and (key := (self.item_of_op[source_id], index)) not in edges:
                if is_value and source.flags & OpFlag.GRAD:
                    location = causes(self.process, [Cut(op, source, 0)])[0].location
                    is_finding = op.stack in cut_stacks or any(
                        cut.source.stack == source.stack for mark in self.marks for cut in mark.cuts
                    )
                    edges[key] = Edge(Link.CUT if is_finding else Link.STOP, f"cut at {location}")
                elif key[0] != key[1]:
                    edges[key] = Edge(Link.VALUE)

    def _add_mark(self, number: int, mark: Mark) -> None:
        items, places = self.diagram.items, self.process.places
        marked = [index for index, item in enumerate(items) if mark.stack and item.stack == mark.stack]
        if mark.stack and not marked:
            location = places.of(mark.stack)
            marked = [index for index, item in enumerate(items) if location and item.location == location][-1:]
        if mark.ops and not marked:
            marked = [self.item_of_op[op.id] for op in mark.ops if op.id in self.item_of_op][-1:]
        if mark.leaves and not marked:
            marked = [index for index, leaves in self.leaves_of_item.items() if leaves & mark.leaves]
            if not marked:
                marked = [self._new(Item(self.process.describe(mark.leaves)[0], Role.DETACHED), 0)]
        if not marked:
            histories = [index for index, item in enumerate(items) if item.role is Role.HISTORY]
            marked = histories or [index for index, item in enumerate(items) if item.is_root][:1]
        if mark.pile:
            pile = self._new(Item(mark.pile, Role.HISTORY), float("inf"))
            self.diagram.edges.update({(index, pile): Edge(Link.HOLDS, "kept") for index in marked[-1:]})
            marked = [pile]
        for index in marked:
            items[index].marks += (number,)

    def _sort(self) -> None:
        diagram = self.diagram
        order = sorted(range(len(self.order)), key=self.order.__getitem__)
        if order != list(range(len(order))):
            moved = {old: new for new, old in enumerate(order)}
            diagram.items = [diagram.items[old] for old in order]
            diagram.edges = {(moved[source], moved[target]): edge for (source, target), edge in diagram.edges.items()}
            self.item_of_node = {position: moved[index] for position, index in self.item_of_node.items()}
