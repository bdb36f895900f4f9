"""The short way through a step that is just like the last of its series, as nearly all are.

With a small graph, what costs is the number of Python calls around the walk. This makes the same measurements
as `Steps`, and writes the last record again with new figures; if anything else differs, it stands back.
"""

from dataclasses import dataclass

from torch import Tensor
from torch.cuda import is_initialized as is_cuda_initialized

from graphlens.capture.calls import Calls
from graphlens.capture.details import Details
from graphlens.capture.history import Series
from graphlens.capture.internals import sequence_number
from graphlens.capture.nonfinite import NonFinites
from graphlens.capture.structures import Structure
from graphlens.capture.tape import Tape
from graphlens.capture.totals import Totals
from graphlens.capture.walker import Walk
from graphlens.trace.records import Step, StepFlag

MOST_NODES = 50_000


@dataclass(slots=True)
class Model:
    """A step for later ones to be compared with."""

    record: Step
    series: Series
    structure: Structure
    kinds: list[type]
    edges: list[int]
    leaves: list[tuple[int, int]]
    """The position of each accumulator, and the id of its tensor."""
    totals: Totals


def model_of(record: Step, series: Series, structure: Structure, graph: Walk, totals: Totals) -> Model | None:
    """None unless the step is of the plainest kind."""
    is_plain = record.flags & ~StepFlag.HIDES_TENSORS == StepFlag.ACCUMULATES and not record.shared
    if not is_plain or not structure.sources or record.nodes > MOST_NODES:
        return None
    leaves = [(position, id(graph.nodes[position].variable)) for position in structure.accumulators]
    return Model(record, series, structure, graph.kinds, graph.edges, leaves, totals)


class Steady:
    def __init__(self, tape: Tape, calls: Calls, details: Details, nonfinites: NonFinites) -> None:
        self.calls, self.details, self.nonfinites = calls, details, nonfinites
        self.schedule, self.writer = tape.schedule, tape.log.writer
        self.lifetimes, self.parameters = tape.values.lifetimes, tape.values.leaves.storages.entries

    def repeat(self, model: Model, graph: Walk, loss: Tensor) -> bool:
        """Whether the step was like the model, and so has been recorded."""
        if graph.edges != model.edges or graph.kinds != model.kinds:
            return False
        structure, record, nodes, schedule = model.structure, model.record, graph.nodes, self.schedule
        for position, leaf in model.leaves:
            if id(nodes[position].variable) != leaf:
                return False
        step = schedule.step + 1
        if (
            sequence_number(nodes[structure.sources[0]]) < model.series.cutoff
            or self.nonfinites.first_nonfinite(loss, step)
            or not self.lifetimes.renew(record, nodes, structure.sources, step)
        ):
            return False
        reader, stack, by_device = structure.reader, record.stack, is_cuda_initialized()
        totals = reader.recall(nodes, stack, by_device) or reader.totals(nodes, self.parameters, by_device, stack)
        if totals != model.totals or not record.graph:
            record.saved_bytes, record.parameter_bytes, hidden, record.devices = model.totals = totals
            record.flags = StepFlag.ACCUMULATES | StepFlag.HIDES_TENSORS * hidden
            record.graph = self.details.graph_of(graph, structure.id, record.saved_bytes, None, (), (), wanted=False)
        record.index = step
        schedule.begin_step(stack)
        model.series.advance(step)
        self.calls.begin_step()
        self.writer.add(record)
        self.writer.flush()
        return True
