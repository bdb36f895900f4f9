"""Steps: what is recorded around each outermost backward pass."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any

import torch

from graphlens.capture import internals
from graphlens.capture.calls import Calls
from graphlens.capture.details import Details
from graphlens.capture.growth import Growth
from graphlens.capture.guard import Guard
from graphlens.capture.history import History, Series
from graphlens.capture.internals import sequence_number
from graphlens.capture.lifetimes import Tag
from graphlens.capture.names import name_everything
from graphlens.capture.nonfinite import BackwardWatch, NonFinites
from graphlens.capture.reached import LeafTensors, Reached, nodes_of
from graphlens.capture.shims import Args, Kwargs
from graphlens.capture.steady import Model, Steady
from graphlens.capture.structures import Structures
from graphlens.capture.tape import Tape
from graphlens.capture.traced import TracedPass
from graphlens.capture.walker import Walk, walk
from graphlens.trace.records import Backward, NonFinite, Step, StepFlag

FEW_STRUCTURES = 12


@dataclass(slots=True)
class Pass:
    """A backward pass that is running. It holds no node: the engine frees them as it would without us."""

    record: Step
    series: Series
    leaves: LeafTensors
    model: Model | None = None
    nonfinite: NonFinite | None = None
    traced: TracedPass | None = None
    watch: BackwardWatch | None = None


class Steps:
    def __init__(
        self,
        tape: Tape,
        calls: Calls,
        growth: Growth,
        guard: Guard,
        sync: Callable[[], None],
        on_limit: Callable[[], None],
    ) -> None:
        self.tape, self.calls, self.growth, self.guard = tape, calls, growth, guard
        self.sync, self.on_limit = sync, on_limit
        self.log, self.schedule, self.stacks = tape.log, tape.schedule, tape.stacks
        self.leaves, self.lifetimes = tape.values.leaves, tape.values.lifetimes
        self.structures = Structures()
        self.history = History(self.leaves)
        self.details = Details(self.leaves)
        self.reached = Reached(self.leaves, self.schedule)
        self.nonfinites = NonFinites(self.log)
        self.steady = Steady(tape, calls, self.history, self.details, self.nonfinites)
        self.series: dict[int, Series] = {}
        self.running: Pass | None = None

    def begin(self, caller: FrameType, args: Args, kwargs: Kwargs, walked: Walk | None) -> Pass | None:
        outputs, _, retain, create, inputs = args[:5]
        if internals.is_inside_compiler():
            return None
        accumulates = kwargs.get("accumulate_grad", False)
        if internals.in_backward():  # reentrant checkpoints reach their parameters in a pass of their own
            if self.running and accumulates:
                self.running.leaves |= self.reached.in_nested_pass(walk(nodes_of(outputs)))
                self.running.model = None
            return None
        if self.schedule.step >= self.schedule.last_step:
            self.on_limit()
        flags = (
            StepFlag.ACCUMULATES * accumulates | StepFlag.RETAINS * bool(retain) | StepFlag.CREATES_GRAPH * bool(create)
        )
        collecting, allocated = gc.isenabled(), gc.get_count()[0]
        gc.disable()  # our many short-lived tuples must not bring the program's next collection forward
        try:
            self.running = running = self._measure(caller, walked, outputs, inputs, flags)
            self.lifetimes.collector.discount(gc.get_count()[0] - allocated + (len(walked.nodes) if walked else 0))
        finally:
            if collecting:
                gc.enable()
        return running

    def _measure(self, caller: FrameType, walked: Walk | None, outputs: Any, inputs: Any, flags: int) -> Pass:
        schedule, traced, stack = self.schedule, self.schedule.tracing, self.stacks.of(caller)
        series = self.series.get(stack) or self.series.setdefault(stack, Series())
        schedule.begin_step(series)
        graph = walked or self.history.walk(nodes_of(outputs), series, traced)
        structure, has_new_kinds = self.structures.of(graph)
        met = self.lifetimes.meet(graph.nodes, structure.sources, schedule.step)
        reader, fresh_in = structure.reader, 0 if met.last_walkers else stack
        if traced:  # what counts as a parameter may have changed
            reader.last = None
        known, by_device = self.leaves.storages.entries, torch.cuda.is_initialized()
        totals = reader.totals(graph.nodes, known, by_device, fresh_in, not inputs)
        saved, parameters, hidden, devices = totals
        flags |= StepFlag.TRACED * traced | StepFlag.HIDES_TENSORS * hidden
        record = Step(
            schedule.step, stack, len(graph.nodes), saved, parameters, structure.id, 0, 0, flags, devices=devices
        )
        old = self.history.count(record, series, graph, met)
        # What has waited was stored for a reason. And a pass that creates a graph is part of one still being built.
        waited = bool(structure.sources) and sequence_number(graph.nodes[structure.sources[0]]) < series.cutoff
        frees, counts = not (flags & StepFlag.RETAINS or inputs), not (flags & StepFlag.CREATES_GRAPH or waited)
        self.lifetimes.follow(record, met, frees, counts)
        reach = self.reached.in_pass(graph.nodes, structure.accumulators, inputs)
        leaves, targets = reach.leaves, reach.targets or ()
        schedule.is_erratic |= structure.id > FEW_STRUCTURES
        key = stack if schedule.is_erratic else (stack, structure.id)
        is_followed = schedule.sight(key, not series.last_step or has_new_kinds)
        if not series.last_step or has_new_kinds:
            schedule.trigger("kind of edge" if series.last_step else "series")
        if not series.last_step or (traced and self.reached.has_unnamed(series, leaves)):
            name_everything(caller, self.stacks, self.leaves, again=schedule.step == 1)
        running = Pass(record, series, leaves)
        if outputs:
            running.nonfinite = self.nonfinites.check_loss(
                record, outputs[0], graph, leaves, self.tape.operations.extremes
            )
        tags = list(map(self.lifetimes.tag_of, graph.nodes)) if traced or met.tagged else None
        wanted = (schedule.tracing and not schedule.routine) or running.nonfinite is not None
        record.graph = self.details.graph_of(graph, structure, saved, leaves, tags, old, targets, wanted)
        if traced:
            running.traced = TracedPass(self.tape, record, graph, tags or [], targets, outputs, inputs, leaves)
            if flags & StepFlag.ACCUMULATES:
                running.traced.note_fates(series.last_step)
        elif tags:
            self.log.writer.add(Backward(record.index, self.log.at, (), tuple(tag.op if tag else 0 for tag in tags)))
        if schedule.tracing:
            self._watch(running, graph, tags)
        self.growth.at_step(caller, record.alive, len(set(tags) - {None}) if tags else 0)
        model = self.steady.model_of(record, series, structure, graph, reach, met.living)
        running.model = None if is_followed else model
        series.advance(record)
        return running

    def reached_since(self, step: int) -> set[int]:
        """The leaves of the last step of each series that has had one after `step`."""
        return set().union(*(series.leaves for series in self.series.values() if series.last_step > step))

    def fail(self, begun: Pass | Model, error: BaseException, outputs: Any) -> None:
        begun.record.flags |= StepFlag.FAILED
        if isinstance(begun, Pass):
            self.end(begun, None, error, outputs)
        else:  # it is in the trace already, so its record has to be replaced
            self.steady.models.pop(begun.record.stack, None)
            self.log.writer.add(begun.record)
            self.tape.crashes.in_backward(error, begun.record.stack, walk(nodes_of(outputs)).nodes)

    def _watch(self, running: Pass, graph: Walk, tags: list[Tag | None] | None) -> None:
        if all(map(self.schedule.may_read, running.leaves.values())) and not internals.is_backward_compiled():
            running.watch = BackwardWatch(graph, tags, self.guard)
        self.schedule.work += len(graph.nodes) + 2 * len(running.leaves) + running.record.saved_bytes // 10_000

    def end(self, running: Pass, gradients: Any, error: BaseException | None = None, outputs: Any = ()) -> None:
        self.running = None
        record, schedule, writer = running.record, self.schedule, self.log.writer
        record.leaves = self.reached.conclude(running.series, running.leaves, record)
        if running.watch:
            running.nonfinite = self.nonfinites.check_gradients(record, running.watch, running.nonfinite)
        if running.traced and schedule.tracing:
            running.traced.finish(gradients, running.watch.withholding if running.watch else [], bool(error))
        writer.add(record)
        if running.model and running.model.record.leaves == record.leaves and not error:
            self.steady.models[record.stack] = running.model
        if running.nonfinite:
            writer.add(running.nonfinite)
        if error:
            self.tape.crashes.in_backward(error, record.stack, walk(nodes_of(outputs)).nodes)
        self.calls.begin_step()
        was_tracing = schedule.tracing
        schedule.end_step(self.log.is_new)
        if was_tracing:
            self.tape.begin_step()
        self.sync()
        self.log.flush()
