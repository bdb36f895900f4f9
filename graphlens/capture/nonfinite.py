"""Finds where a NaN or an infinity first turns up in a step."""

import math
from collections import deque
from collections.abc import Iterable
from functools import partial
from itertools import repeat
from typing import Any

import torch
from torch import Tensor

from graphlens.capture import internals, ops, probes
from graphlens.capture.guard import Guard
from graphlens.capture.interruptions import pass_on_interruption
from graphlens.capture.lifetimes import Tag
from graphlens.capture.log import Log
from graphlens.capture.reached import LeafTensors
from graphlens.capture.saved import PLAIN, held_by
from graphlens.capture.walker import Walk
from graphlens.trace.records import NonFinite, Step, StepFlag

MOST_CULPRITS = 16
MOST_REPORTS = 64

Probed = list[tuple[int, probes.Extremes]]


class BackwardWatch:
    """Hooks on the nodes whose backward can make a NaN, for the length of one pass."""

    def __init__(self, graph: Walk, tags: list[Tag | None] | None, guard: Guard) -> None:
        self.yields: Probed = []
        self.withholding: list[int] = []
        """Custom Functions that returned None where a gradient was needed."""
        self.needs: dict[int, list[bool]] = {}
        self.handles: list[Any] = []
        limits = {kind: ops.most_backward_checks(kind.__name__) for kind in set(map(type, graph.nodes))}
        for position, (node, tag) in enumerate(zip(graph.nodes, tags or repeat(None))):
            # On the CPU, dropout leaves the node of a product, which only its op shows to be harmless.
            if len(self.handles) < limits[type(node)] and not (tag and tag.name in ops.KEEPS_FINITE):
                self.handles.append(node.register_hook(partial(guard.run, self._note, position)))
                if isinstance(node, internals.CustomNode):
                    self.needs[position] = [child is not None for child, _ in node.next_functions]

    def _note(self, position: int, gradients: tuple[Tensor | None, ...], _: object) -> None:
        self.yields += [(position, found) for found in map(probes.extremes, gradients) if found]
        needs = self.needs.get(position)
        if needs and any(needed and gradient is None for needed, gradient in zip(needs, gradients)):
            self.withholding.append(position)


class NonFinites:
    def __init__(self, log: Log) -> None:
        self.log, self.schedule = log, log.schedule
        self.in_flight: deque[tuple[int, Tensor, Any]] = deque()
        self.polled = (0, 0)
        """The last step at which that was looked at, and what was found."""
        self.was_finite = True
        self.reports = 0

    def check_loss(self, step: Step, loss: Any, graph: Walk, leaves: LeafTensors, probed: Probed) -> NonFinite | None:
        """Only the first of a stretch of bad losses is looked into."""
        index = self.first_nonfinite(loss, step.index)
        was_finite, self.was_finite = self.was_finite, not index
        if not index:
            return None
        step.flags |= StepFlag.NONFINITE_LOSS
        if not was_finite or self.reports >= MOST_REPORTS:
            return None
        self.reports += 1
        self.schedule.trigger("nonfinite loss")
        spoiled = [
            leaf for leaf, tensor in leaves.items() if probes.is_nonfinite(probes.magnitude(probes.extremes(tensor)))
        ]
        record = NonFinite(index, spoiled=tuple(spoiled))
        if step.flags & StepFlag.TRACED:
            bad = _nonfinite(probed)
            record.forward = _keys(sorted(bad, key=lambda pair: not math.isnan(pair[1])))
        if index == step.index:
            record.forward_node = _earliest_nonfinite_node(graph)
        return record

    def first_nonfinite(self, loss: Any, step: int) -> int:
        """The step, this or an earlier one, whose loss has now been found not to be finite; or 0."""
        if type(loss) not in PLAIN or loss.numel() != 1 or internals.is_profiling():
            return 0
        if loss.is_cpu:
            try:
                value = internals.unseen_item(loss) if internals.dispatch_mode_count() else loss.item()
                return 0 if math.isfinite(value) else step
            except (RuntimeError, TypeError) as error:  # it is batched by vmap, nested or complex
                pass_on_interruption(error)
                return 0
        if self.schedule.tracing and not self.schedule.routine:
            return step * probes.is_nonfinite(probes.magnitude(probes.extremes(loss)))
        if self.polled[0] != step:  # a step that leaves the short way asks again
            self.polled = step, self._poll(loss, step) if probes.floats(loss) is not None else 0
        return self.polled[1]

    def _poll(self, loss: Tensor, step: int) -> int:
        """A loss on a GPU is copied in the background, and looked at when it has arrived."""
        with probes.Quietly():
            copy, arrival = loss.to("cpu", non_blocking=True), torch.cuda.Event()
            arrival.record(torch.cuda.current_stream(loss.device))
            self.in_flight.append((step, copy, arrival))
            first = 0 if self.was_finite else step
            while self.in_flight and self.in_flight[0][2].query():
                earlier, copy, _ = self.in_flight.popleft()
                first = 0 if math.isfinite(copy.item()) else first or earlier
        return first

    def check_gradients(self, step: Step, watch: BackwardWatch, record: NonFinite | None) -> NonFinite | None:
        for handle in watch.handles:
            handle.remove()
        if self.reports < MOST_REPORTS and (found := _keys(_nonfinite(watch.yields))):
            self.reports += 1
            record = record or NonFinite(step.index)
            record.backward = found if record.step == step.index else ()
            self.log.note("nonfinite", step.stack)
        return record


def _nonfinite(probed: Probed) -> list[tuple[int, float]]:
    sizes = probes.magnitudes([found for _, found in probed])
    return [(key, size) for (key, _), size in zip(probed, sizes) if size is not None and not math.isfinite(size)]


def _keys(found: Iterable[tuple[int, float]]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(key for key, _ in found))[:MOST_CULPRITS]


def _earliest_nonfinite_node(graph: Walk) -> int:
    """Judging by saved tensors alone: a node that saved a bad result made it, and a bad input, its input did."""
    inputs = list(graph.inputs())
    for position in sorted(range(len(graph.nodes)), key=lambda each: internals.sequence_number(graph.nodes[each])):
        for held in held_by(graph.nodes[position]):
            if math.isnan(probes.magnitude(probes.extremes(held.tensor)) or 0):
                is_result = held.slot.startswith("result") or not inputs[position]
                return position if is_result else inputs[position][0]
    return -1
