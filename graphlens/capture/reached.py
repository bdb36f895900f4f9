"""The leaves that a pass gives a gradient to."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from torch import Tensor
from torch.autograd.graph import GradientEdge, get_gradient_edge

from graphlens.capture import internals
from graphlens.capture.history import Series
from graphlens.capture.internals import AccumulateGrad, Node
from graphlens.capture.leaves import Leaves
from graphlens.capture.saved import is_parameter
from graphlens.capture.schedule import Schedule
from graphlens.capture.walker import Walk
from graphlens.trace.records import Step, StepFlag

LeafTensors = dict[int, Tensor]
"""By id."""


class Reach(Struct):
    leaves: LeafTensors
    targets: tuple[int, ...] | None
    """The positions of the nodes that the pass is limited to, if it is."""


def nodes_of(outputs: Iterable[Tensor | GradientEdge]) -> list[Node]:
    """Leaving out what the engine is about to refuse."""
    nodes = []
    for output in outputs:
        try:
            if isinstance(output, GradientEdge):
                nodes.append(output.node)
            elif output.requires_grad:
                nodes.append(output.grad_fn or get_gradient_edge(output).node)
        except RuntimeError:
            continue
    return nodes


def _is_leaf(value: object) -> bool:
    return isinstance(value, Tensor) and internals.view_base(value) is None and value.grad_fn is None


def targets_of(nodes: list[Node], accumulators: list[int], inputs: Any) -> tuple[int, ...]:
    given = dict(zip(map(id, inputs), inputs))
    targets = [position for position in accumulators if given.pop(id(nodes[position].variable), None) is not None]
    if given and (inner := set(nodes_of(each for each in given.values() if not _is_leaf(each)))):
        targets += [position for position, node in enumerate(nodes) if node in inner]
    return tuple(targets)


class Reached:
    def __init__(self, leaves: Leaves, schedule: Schedule) -> None:
        self.leaves, self.schedule = leaves, schedule

    def in_pass(self, nodes: list[Node], accumulators: list[int], inputs: Any) -> Reach:
        targets = targets_of(nodes, accumulators, inputs) if inputs else None
        if targets is not None:
            accumulators = [position for position in targets if type(nodes[position]) is AccumulateGrad]
        return Reach(self._identify([nodes[position].variable for position in accumulators]), targets)

    def in_nested_pass(self, graph: Walk) -> LeafTensors:
        variables = [node.variable for node in graph.nodes if type(node) is AccumulateGrad]
        return self._identify([each for each in variables if is_parameter(each) or self.leaves.table.get(each)])

    def _identify(self, tensors: list[Tensor]) -> LeafTensors:
        known, found = self.leaves.table.entries, {}
        for tensor in tensors:
            if entry := known.get(id(tensor)):
                found[entry[0].record.id] = tensor
            elif self.schedule.tracing:
                found[self.leaves.of(tensor).record.id] = tensor
            elif is_parameter(tensor):  # other leaves may be new in every step, and go without an id
                self.schedule.trigger("parameter")
        return found

    def has_unnamed(self, series: Series, tensors: LeafTensors) -> bool:
        """Later in a series, only a leaf that has just come for the second time counts."""
        known = filter(None, map(self.leaves.table.get, tensors.values()))
        return any(not leaf.named and (series.steps < 4 or leaf.steps == 1) for leaf in known)

    def _follow_strangers(self, tensors: Iterable[Tensor]) -> None:
        """It takes two traced steps to tell what becomes of a parameter that no optimizer holds."""
        known = filter(None, map(self.leaves.table.get, tensors))
        unheld = (leaf for leaf in known if leaf.record.parameter and not leaf.trainers)
        if strangers := frozenset(leaf.record.id for leaf in unheld if leaf.steps < 2):
            self.schedule.sight(strangers, is_news=True)

    def conclude(self, series: Series, tensors: LeafTensors, step: Step) -> int:
        """Returns the id of the step's set of leaves. A leaf's first absence is worth tracing."""
        if tensors.keys() == series.leaves:
            return series.leaf_set
        leaves = series.leaves.union(tensors) if step.flags & StepFlag.APPROXIMATE else frozenset(tensors)
        if series.leaves:
            self._follow_strangers(map(tensors.__getitem__, leaves - series.leaves))
        if absent := series.leaves - leaves - series.missed:
            known = self.leaves.table.values()
            lasting = {leaf.record.id for leaf in known if leaf.record.parameter or leaf.trainers or leaf.steps > 1}
            if absent := absent & lasting:
                series.missed |= absent
                trained = {leaf.record.id for leaf in known if any(trainer.updates for trainer in leaf.trainers)}
                if (gained := leaves - series.leaves) and gained <= trained:  # they take turns, as experts do
                    self.schedule.trigger("absent leaf", 1, routine=True)
                elif not step.flags & StepFlag.TRACED or self.schedule.routine:
                    self.schedule.trigger("absent leaf", 2)
        series.leaves, series.leaf_set = leaves, self.leaves.set_of(leaves)
        return series.leaf_set
