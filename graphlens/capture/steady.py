"""The short way through a step that is just like the last of its series, as nearly all are.

With a small graph, what costs is the number of Python calls around the walk. This makes the same measurements
as `Steps`, and writes the last record again with new figures; if anything else differs, it stands back.
"""

import math
from dataclasses import dataclass
from operator import attrgetter
from types import FrameType

from torch import Tensor

from graphlens.capture import internals
from graphlens.capture.calls import Calls
from graphlens.capture.history import Series
from graphlens.capture.shims import Args
from graphlens.capture.structures import Structure
from graphlens.capture.tape import Tape
from graphlens.capture.totals import Totals
from graphlens.capture.walker import Walk, walk
from graphlens.trace.records import Step, StepFlag

MOST_NODES = 200
"""Beyond this the walk outweighs all else."""

_variable = attrgetter("variable")


@dataclass(slots=True)
class Model:
    """A step for later ones to be compared with."""

    record: Step
    series: Series
    structure: Structure
    leaves: list[int]
    totals: Totals


class Steady:
    def __init__(self, tape: Tape, calls: Calls, last_step: int) -> None:
        self.stacks, self.calls, self.last_step = tape.stacks, calls, last_step
        self.schedule, self.writer = tape.schedule, tape.log.writer
        self.lifetimes, self.parameters = tape.values.lifetimes, tape.values.leaves.storages.entries
        self.models: dict[int, Model] = {}
        self.offered: dict[int, tuple[int, Totals]] = {}
        self.repeated: Step | None = None

    def offer(self, record: Step, series: Series, structure: Structure, graph: Walk, totals: Totals) -> Model | None:
        """A model of this step, if it is of the plainest kind and like the one before: a miss costs a second walk."""
        self.models.pop(record.stack, None)
        earlier, self.offered[record.stack] = self.offered.get(record.stack), (structure.id, totals)
        if earlier != (structure.id, totals):
            return None
        is_plain = record.flags & ~StepFlag.HIDES_TENSORS == StepFlag.ACCUMULATES and not record.shared
        if not is_plain or not structure.sources or record.nodes > MOST_NODES or record.devices:
            return None
        leaves = list(map(id, map(_variable, map(graph.nodes.__getitem__, structure.accumulators))))
        return Model(record, series, structure, leaves, totals)

    def repeat(self, caller: FrameType, args: Args) -> bool:
        """Whether the step has been recorded."""
        schedule, (outputs, _, retain, create, inputs) = self.schedule, args[:5]
        if (
            retain
            or create
            or inputs
            or len(outputs) != 1
            or schedule.step >= self.last_step
            or not schedule.is_quiet()
        ):
            return False
        loss, model = outputs[0], self.models.get(self.stacks.of(caller))
        if model is None or type(loss) is not Tensor or not loss.is_cpu or loss.grad_fn is None or loss.numel() != 1:
            return False
        graph, structure, record = walk([loss.grad_fn]), model.structure, model.record
        if graph.signature() != structure.signature or internals.is_unusual_context():
            return False
        node_at = graph.nodes.__getitem__
        sources = list(map(node_at, structure.sources))
        is_alike = (
            not any(map(internals.metadata_of, sources))
            and not model.series.precedes_last_step(sources[0])
            and list(map(id, map(_variable, map(node_at, structure.accumulators)))) == model.leaves
            and self.lifetimes.count_steps() <= record.alive
            and structure.reader.totals(graph.nodes, self.parameters, False, True) == model.totals
            and math.isfinite(loss.item())
        )
        if is_alike:
            schedule.begin_step(record.stack)
            record.index = schedule.step
            self.lifetimes.count(record, self.lifetimes.mark_fresh(sources, record.index), frees=True)
            model.series.advance(record.index)
            self.calls.since_step = self.calls.previous = 0
            self.repeated = record
            self.writer.add(record)
            self.writer.flush()
        return is_alike
