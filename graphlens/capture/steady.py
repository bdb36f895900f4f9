"""The short way through a step that is just like the last of its series, as nearly all are.

It makes the same measurements as `Steps`, and writes the last record again with new figures; if anything else
differs, it stands back. The program's own work has pushed ours out of the processor's caches by now, so with a small
model each Python call made here costs a third of a percent of the step.
"""

import gc
from dataclasses import dataclass
from types import FrameType

from torch import Tensor
from torch.cuda import is_initialized as is_cuda_initialized

from graphlens.capture.calls import Calls
from graphlens.capture.collector import NEGLIGIBLE
from graphlens.capture.details import Details
from graphlens.capture.history import History, Series
from graphlens.capture.internals import next_sequence_number, sequence_number
from graphlens.capture.nonfinite import NonFinites
from graphlens.capture.reached import Reach, targets_of
from graphlens.capture.saved import is_parameter
from graphlens.capture.shims import Args
from graphlens.capture.structures import Structure
from graphlens.capture.tape import Tape
from graphlens.capture.totals import Totals
from graphlens.capture.walker import Outline, Walk, walk
from graphlens.trace.records import Step, StepFlag

MOST_NODES = 50_000
UNREPEATABLE = StepFlag.APPROXIMATE | StepFlag.NONFINITE_LOSS


@dataclass(slots=True)
class Model:
    """An untraced step for later ones to be compared with."""

    record: Step
    series: Series
    structure: Structure
    outline: Outline
    variables: list[tuple[int, int]]
    """The position of each accumulator, and its tensor's `_identity`."""
    leaves: list[int]
    targets: tuple[int, ...] | None
    living: int
    retains: bool
    creates: bool
    totals: Totals | None = None


class Steady:
    def __init__(self, tape: Tape, calls: Calls, history: History, details: Details, nonfinites: NonFinites) -> None:
        self.calls, self.history, self.details, self.nonfinites = calls, history, details, nonfinites
        self.stacks, self.schedule, self.writer = tape.stacks, tape.schedule, tape.log.writer
        self.lifetimes, self.parameters = tape.values.lifetimes, tape.values.leaves.storages.entries
        self.leaves = tape.values.leaves.table.entries
        self.models: dict[int, Model] = {}

    def model_of(
        self, record: Step, series: Series, structure: Structure, graph: Walk, reach: Reach, living: int
    ) -> Model | None:
        """What the next step of the series is to be compared with, if this one goes well."""
        earlier = self.models.pop(record.stack, None)
        is_odd = record.flags & UNREPEATABLE or record.old_nodes or not structure.sources
        if is_odd or structure.id != series.structure or record.nodes > MOST_NODES:
            return None
        if record.flags & StepFlag.TRACED:  # it gives ids to leaves that will not last
            return earlier
        variables = [(position, self._identity(graph.nodes[position].variable)) for position in structure.accumulators]
        leaves, targets = list(reach.leaves), reach.targets
        retains, creates = bool(record.flags & StepFlag.RETAINS), bool(record.flags & StepFlag.CREATES_GRAPH)
        return Model(record, series, structure, graph.outline, variables, leaves, targets, living, retains, creates)

    def _identity(self, leaf: Tensor) -> int:
        """0 for a leaf that may be new in every step, as an input that requires a gradient is."""
        return id(leaf) if id(leaf) in self.leaves or is_parameter(leaf) else 0

    def repeat(self, caller: FrameType, args: Args) -> Model | Walk | None:
        """Returns the model if the step was like it, and so is recorded. Otherwise the graph, if it was walked."""
        schedule = self.schedule
        step = schedule.step + 1
        outputs, _, retain, create, inputs = args[:5]
        if step > schedule.quiet_through or len(outputs) != 1:
            return None
        loss, model = outputs[0], self.models.get(self.stacks.of(caller))
        if model is None or type(loss) is not Tensor or (root := loss.grad_fn) is None:
            return None
        structure, record, series = model.structure, model.record, model.series
        if is_paused := record.nodes > NEGLIGIBLE and gc.isenabled():
            gc.disable()  # the walk's objects must not bring the program's next collection forward
        try:
            graph = walk((root,))
            if structure.has_local_kinds:
                graph.name_local_kinds()
            if graph.outline != model.outline or retain != model.retains or create != model.creates:
                return graph
            nodes = graph.nodes
            for position, variable in model.variables:
                if id(leaf := nodes[position].variable) != variable and (variable or self._identity(leaf)):
                    return graph
            met = self.lifetimes.meet(nodes, structure.sources, step)
            if (
                met.tagged
                or met.living != model.living
                or met.first_walker <= series.last_step
                or sequence_number(nodes[structure.sources[0]]) < series.cutoff
                or (targets_of(nodes, structure.accumulators, inputs) if inputs else None) != model.targets
                or self.nonfinites.first_nonfinite(loss, step)
            ):
                return graph
            fresh_in = 0 if met.last_walkers else record.stack
            totals = structure.reader.totals(nodes, self.parameters, is_cuda_initialized(), fresh_in, not inputs)
            if totals is not model.totals or not record.graph:
                self._measure(model, graph, totals)
            record.index = step
            if met.last_walkers or record.shared:
                self.history.count(record, series, graph, met)
            self.lifetimes.follow(record, met, not (retain or inputs), not create)
            schedule.begin_step(series)
            series.last_step, series.cutoff = step, next_sequence_number()
            self.calls.since_step = self.calls.previous = 0
            self.writer.add(record)
            self.writer.flush()
            return model
        finally:
            if is_paused:
                gc.enable()

    def _measure(self, model: Model, graph: Walk, totals: Totals) -> None:
        """For a step whose shapes may differ from the model's."""
        record, structure, targets = model.record, model.structure, model.targets or ()
        record.saved_bytes, record.parameter_bytes, hidden, record.devices = model.totals = totals
        record.flags = record.flags & ~StepFlag.HIDES_TENSORS | StepFlag.HIDES_TENSORS * hidden
        record.graph = self.details.graph_of(graph, structure, record.saved_bytes, model.leaves, targets=targets)
