"""Finds where a NaN or an infinity first turns up in a step."""

import math
from collections import deque
from functools import partial
from typing import Any

import torch
from torch import Tensor

from graphlens.capture import internals, ops, probes
from graphlens.capture.saved import PLAIN, held_by
from graphlens.capture.walker import Walk
from graphlens.trace.naming import node_stem

MOST_CULPRITS = 16


class LossWatch:
    """Looks at each scalar loss. One on a GPU is copied in the background, and looked at when it has arrived."""

    def __init__(self) -> None:
        self.in_flight: deque[tuple[int, Tensor, Any]] = deque()

    def first_nonfinite(self, loss: object, step: int, may_wait: bool) -> int:
        """The step, this or an earlier one, whose loss has now been found not to be finite; or 0."""
        if type(loss) not in PLAIN or not isinstance(loss, Tensor) or loss.dtype not in probes.FLOATS:
            return 0
        if (
            loss.is_cpu
            and loss.layout is torch.strided
            and not loss.is_nested
            and not internals.is_transformed(loss)
        ):
            with internals.no_dispatch():
                return step if loss.numel() == 1 and not math.isfinite(loss.item()) else 0
        if may_wait:
            return step * probes.is_nonfinite(probes.magnitude(probes.extremes(loss)))
        return self._poll(loss, step) if loss.numel() == 1 and probes.readable(loss) is loss else 0

    def _poll(self, loss: Tensor, step: int) -> int:
        with probes.quietly():
            copy, arrival = loss.to("cpu", non_blocking=True), torch.cuda.Event()
            arrival.record(torch.cuda.current_stream(loss.device))
            self.in_flight.append((step, copy, arrival))
            while self.in_flight and self.in_flight[0][2].query():
                earlier, copy, _ = self.in_flight.popleft()
                if not math.isfinite(copy.item()):
                    return earlier
        return 0


class BackwardWatch:
    """Hooks on the nodes whose backward can make a NaN, for the length of one pass."""

    def __init__(self, graph: Walk, guard: Any) -> None:
        self.yields: list[tuple[int, probes.Extremes | None]] = []
        self.withholding: list[int] = []
        """Custom Functions that returned None where a gradient was needed."""
        self.needs = {
            position: [child is not None for child, _ in node.next_functions]
            for position, node in enumerate(graph.nodes)
            if isinstance(node, internals.CustomNode)
        }
        kinds = {
            kind: node_stem(kind.__name__) not in ops.NODES_KEEPING_FINITE
            for kind in set(map(type, graph.nodes))
        }
        self.handles = [
            node.register_hook(partial(guard, self._note, position))
            for position, node in enumerate(graph.nodes)
            if kinds[type(node)]
        ]

    def _note(self, position: int, gradients: tuple[Tensor | None, ...], _: object) -> None:
        self.yields += [
            (position, probes.extremes(gradient)) for gradient in gradients if gradient is not None
        ]
        if any(
            needed and gradient is None for needed, gradient in zip(self.needs.get(position, ()), gradients)
        ):
            self.withholding.append(position)

    def remove(self) -> None:
        for handle in self.handles:
            handle.remove()

    def culprits(self) -> tuple[int, ...]:
        return culprits(self.yields, nan_first=False)


def culprits(found: Any, nan_first: bool) -> tuple[int, ...]:
    sizes = [(key, probes.magnitude(extremes)) for key, extremes in found]
    bad = [(key, size) for key, size in sizes if probes.is_nonfinite(size)]
    if nan_first:
        bad.sort(key=lambda pair: not math.isnan(pair[1] or 0))
    return tuple(dict.fromkeys(key for key, _ in bad))[:MOST_CULPRITS]


def earliest_nonfinite_node(graph: Walk) -> int:
    """Judging by saved tensors alone: a node that saved a bad result made it, and a bad input, its input did."""
    inputs = list(graph.inputs())
    for position in sorted(
        range(len(graph.nodes)), key=lambda each: internals.sequence_number(graph.nodes[each])
    ):
        for held in held_by(graph.nodes[position]):
            if math.isnan(probes.magnitude(probes.extremes(held.tensor)) or 0):
                is_result = held.slot.startswith("result") or not inputs[position]
                return position if is_result else inputs[position][0]
    return -1
