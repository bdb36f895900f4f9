"""The short way through a step that is just like the last of its series, as nearly all are.

It makes the same measurements as `Steps`, and writes the last record again with new figures; if anything else
differs, it stands back. The program's own work has pushed ours out of the processor's caches by now, so with a small
model each Python call made here costs a third of a percent of the step.
"""

import gc
from collections.abc import Iterable
from dataclasses import dataclass
from types import FrameType

from torch import Tensor
from torch.cuda import is_initialized as is_cuda_initialized

from graphlens.capture.calls import Calls
from graphlens.capture.collector import NEGLIGIBLE
from graphlens.capture.details import Details
from graphlens.capture.history import Series
from graphlens.capture.internals import next_sequence_number, sequence_number
from graphlens.capture.nonfinite import NonFinites
from graphlens.capture.shims import Args
from graphlens.capture.structures import Structure
from graphlens.capture.tape import Tape
from graphlens.capture.totals import Totals
from graphlens.capture.walker import Outline, Walk, walk
from graphlens.trace.records import Step, StepFlag

MOST_NODES = 50_000


@dataclass(slots=True)
class Model:
    """A step for later ones to be compared with."""

    record: Step
    series: Series
    structure: Structure
    outline: Outline
    leaves: list[int]
    variables: list[tuple[int, int]]
    """The position of each accumulator, and the id of its tensor."""
    totals: Totals


def model_of(
    record: Step, series: Series, structure: Structure, graph: Walk, totals: Totals, leaves: Iterable[int]
) -> Model | None:
    """None unless the step is of the plainest kind."""
    is_plain = record.flags & ~StepFlag.HIDES_TENSORS == StepFlag.ACCUMULATES and not record.shared
    if not is_plain or not structure.sources or record.nodes > MOST_NODES:
        return None
    variables = [(position, id(graph.nodes[position].variable)) for position in structure.accumulators]
    return Model(record, series, structure, graph.outline, list(leaves), variables, totals)


class Steady:
    def __init__(self, tape: Tape, calls: Calls, details: Details, nonfinites: NonFinites) -> None:
        self.calls, self.details, self.nonfinites = calls, details, nonfinites
        self.stacks, self.schedule, self.writer = tape.stacks, tape.schedule, tape.log.writer
        self.lifetimes, self.parameters = tape.values.lifetimes, tape.values.leaves.storages.entries
        self.models: dict[int, Model] = {}

    def repeat(self, caller: FrameType, args: Args) -> Model | Walk | None:
        """Returns the model if the step was like it, and so is recorded. Otherwise the graph, if it was walked."""
        schedule = self.schedule
        step = schedule.step + 1
        outputs, _, retain, create, inputs = args[:5]
        if step > schedule.quiet_through or retain or create or inputs or len(outputs) != 1:
            return None
        loss, model = outputs[0], self.models.get(self.stacks.of(caller))
        if model is None or type(loss) is not Tensor or (root := loss.grad_fn) is None:
            return None
        structure, record, series = model.structure, model.record, model.series
        if is_paused := record.nodes > NEGLIGIBLE and gc.isenabled():
            gc.disable()  # the walk's objects must not bring the program's next collection forward
        try:
            graph = walk((root,))
            if graph.outline != model.outline:
                return graph
            nodes = graph.nodes
            for position, variable in model.variables:
                if id(nodes[position].variable) != variable:
                    return graph
            if (
                sequence_number(nodes[structure.sources[0]]) < series.cutoff
                or self.nonfinites.first_nonfinite(loss, step)
                or not self.lifetimes.renew(record, nodes, structure.sources, step)
            ):
                return graph
            totals = structure.reader.totals(nodes, self.parameters, is_cuda_initialized(), record.stack, True)
            if totals is not model.totals or not record.graph:
                self._measure(model, graph, totals)
        finally:
            if is_paused:
                gc.enable()
        schedule.begin_step(series)
        record.index = series.last_step = step
        series.cutoff = next_sequence_number()
        self.calls.since_step = self.calls.previous = 0
        self.writer.add(record)
        self.writer.flush()
        return model

    def _measure(self, model: Model, graph: Walk, totals: Totals) -> None:
        """For a step whose shapes may differ from the model's."""
        record, structure = model.record, model.structure
        record.saved_bytes, record.parameter_bytes, hidden, record.devices = model.totals = totals
        record.flags = StepFlag.ACCUMULATES | StepFlag.HIDES_TENSORS * hidden
        record.graph = self.details.graph_of(graph, structure, record.saved_bytes, model.leaves)
