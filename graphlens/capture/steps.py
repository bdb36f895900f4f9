"""Steps: what is recorded around each outermost backward pass."""

import gc
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import GradientEdge, get_gradient_edge

from graphlens.capture import internals, probes
from graphlens.capture.calls import Calls
from graphlens.capture.details import Details
from graphlens.capture.growth import Growth
from graphlens.capture.history import History, Series, made_before
from graphlens.capture.internals import Node
from graphlens.capture.lifetimes import Encounter, Tag
from graphlens.capture.names import name_everything
from graphlens.capture.nonfinite import BackwardWatch, LossWatch, culprits, earliest_nonfinite_node
from graphlens.capture.saved import SavedReader, is_parameter
from graphlens.capture.shims import Guard, Observation
from graphlens.capture.structures import Structures
from graphlens.capture.tape import Tape
from graphlens.capture.traced import TracedPass
from graphlens.capture.walker import Walk, walk
from graphlens.trace.records import MOST_SHARED, Backward, NonFinite, Step, StepFlag

MOST_NONFINITE_REPORTS = 64


def node_of(output: Tensor | GradientEdge) -> Node | None:
    if isinstance(output, GradientEdge):
        return output.node
    if not output.requires_grad:
        return None
    try:
        return output.grad_fn or get_gradient_edge(output).node
    except RuntimeError:  # the engine is about to raise the same
        return None


@dataclass(slots=True)
class Pass:
    """A backward pass that is running. It holds no node: the engine frees them as it would without us."""

    record: Step
    series: Series
    leaves: dict[int, Tensor] = field(default_factory=dict)
    """Those that get a gradient, by id."""
    traced: TracedPass | None = None
    watch: BackwardWatch | None = None
    nonfinite: NonFinite | None = None


class Steps:
    def __init__(
        self,
        tape: Tape,
        calls: Calls,
        growth: Growth,
        guard: Guard,
        sync: Callable[[], None],
        on_step: Callable[[], None],
    ) -> None:
        self.tape, self.calls, self.growth, self.guard = tape, calls, growth, guard
        self.sync, self.on_step = sync, on_step
        self.log, self.schedule = tape.log, tape.schedule
        self.leaves, self.lifetimes = tape.values.leaves, tape.values.lifetimes
        self.structures = Structures()
        self.history = History()
        self.details = Details(self.leaves)
        self.losses = LossWatch()
        self.series: dict[int, Series] = {}
        self.running: list[Pass] = []
        self.nonfinite_reports = 0
        self.was_finite = True

    def observe(self, caller: FrameType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Observation:
        outputs, _, retain, create, inputs = args[:5]
        if internals.is_inside_compiler():
            return
        roots = [node for node in map(node_of, outputs) if node is not None]
        accumulates = bool(kwargs.get("accumulate_grad"))
        if internals.in_backward():
            if self.running and accumulates:
                self._add_nested(self.running[-1], roots)
            return
        self.on_step()
        flags = (
            StepFlag.ACCUMULATES * accumulates
            | StepFlag.RETAINS * bool(retain)
            | StepFlag.CREATES_GRAPH * bool(create)
        )
        collecting = gc.isenabled()
        gc.disable()  # our many short-lived tuples must not bring the program's next collection forward
        try:
            running = self._begin(caller, outputs, roots, inputs, flags)
        finally:
            if collecting:
                gc.enable()
        self.running.append(running)
        gradients, error = yield
        self.running.remove(running)
        self._end(running, gradients, error, roots)

    def _begin(self, caller: FrameType, outputs: Any, roots: list[Node], inputs: Any, flags: int) -> Pass:
        schedule, stack = self.schedule, self.tape.stacks.of(caller)
        traced, is_new_series = schedule.tracing, stack not in self.series
        series = self.series.get(stack) or self.series.setdefault(stack, Series())
        schedule.begin_step(stack)
        graph = self.history.walk(roots, series, traced)
        structure, has_new_kinds = self.structures.of(graph)
        nodes = graph.nodes
        met = self.lifetimes.mark([nodes[position] for position in structure.sources], schedule.step)
        on_gpu = torch.cuda.is_initialized()
        totals = structure.reader.totals(nodes, self.leaves.storages.entries, by_device=on_gpu)
        flags |= StepFlag.TRACED * traced | StepFlag.HIDES_TENSORS * totals.hidden
        record = Step(
            schedule.step, stack, len(nodes), totals.saved, totals.parameters, structure.id, 0, 0, flags
        )
        record.devices = totals.devices
        running = Pass(record, series)
        targets = self._find_leaves(running, graph, structure.accumulators, inputs)
        old = self._count_history(running, graph, met)
        self._count_living(record, met, frees=not (flags & StepFlag.RETAINS or inputs))

        if is_new_series or (traced and not schedule.routine and not self._all_named(running)):
            name_everything(caller, self.tape.stacks, self.leaves, again=schedule.step == 1)
        if is_new_series or has_new_kinds:
            schedule.trigger("series" if is_new_series else "kind of edge")
        self._check_loss(running, graph, outputs, traced)
        tags = [self.lifetimes.tag_of(node) for node in nodes] if traced or met.tagged else None
        wanted = (schedule.tracing and not schedule.routine) or bool(running.nonfinite)
        record.graph = self.details.graph_of(graph, structure.id, totals.saved, tags, old, targets, wanted)
        if traced:
            running.traced = TracedPass(
                self.tape, record, graph, tags or [], targets, outputs, inputs, running.leaves
            )
        elif tags:
            self.log.writer.add(
                Backward(record.index, self.log.at, (), tuple(tag.op if tag else 0 for tag in tags))
            )
        if schedule.tracing and roots and all(map(self.tape.may_read, running.leaves.values())):
            running.watch = BackwardWatch(graph, self.guard)
        self.growth.at_step(caller, record.alive, self._count_ops(tags))
        series.last_step, series.earlier_cutoff = record.index, series.cutoff
        series.cutoff = internals.next_sequence_number()
        return running

    @staticmethod
    def _count_ops(tags: list[Tag | None] | None) -> int:
        return len(set(tags) - {None}) if tags else 0

    def _all_named(self, running: Pass) -> bool:
        known = (self.leaves.table.get(tensor) for tensor in running.leaves.values())
        return (
            all(leaf.named for leaf in known if leaf)
            or running.series.last_step > 0
            and running.record.index > 8
        )

    def _find_leaves(
        self, running: Pass, graph: Walk, accumulators: list[int], inputs: Any
    ) -> tuple[int, ...]:
        """Returns the positions of the nodes that the pass is limited to."""
        targets: tuple[int, ...] = ()
        if inputs:
            asked = {node for each in inputs if not _is_leaf(each) and (node := node_of(each))}
            leaves = {id(each) for each in inputs}
            accumulators = [
                position for position in accumulators if id(graph.nodes[position].variable) in leaves
            ]
            targets = (
                *accumulators,
                *(position for position, node in enumerate(graph.nodes if asked else ()) if node in asked),
            )
        self._add_leaves(running, [graph.nodes[position].variable for position in accumulators])
        return targets

    def _add_leaves(self, running: Pass, tensors: list[Tensor]) -> None:
        known = self.leaves.table.entries
        for tensor in tensors:
            if entry := known.get(id(tensor)):
                running.leaves[entry[0].record.id] = tensor
            elif self.schedule.tracing:
                running.leaves[self.leaves.of(tensor).record.id] = tensor
            elif is_parameter(tensor):  # other leaves may be new in every step, and go without an id
                self.schedule.trigger("parameter")

    def _add_nested(self, running: Pass, roots: list[Node]) -> None:
        """Reentrant checkpoints reach their parameters in a pass of their own."""
        accumulators = [node for node in walk(roots).nodes if type(node) is internals.AccumulateGrad]
        variables = [node.variable for node in accumulators]
        self._add_leaves(
            running, [each for each in variables if is_parameter(each) or self.leaves.table.get(each)]
        )

    def _count_history(self, running: Pass, graph: Walk, met: Encounter) -> set[int]:
        record, series = running.record, running.series
        walkers = sorted(met.last_walkers)
        record.shared = (*walkers[:1], *walkers[1:][1 - MOST_SHARED :])
        old = (
            made_before(graph, series.cutoff)
            if met.first_walker <= series.last_step or not graph.complete
            else []
        )
        if old:
            uncounted = [] if graph.complete else made_before(graph, series.earlier_cutoff)
            record.old_nodes = len(old)
            record.old_bytes = self._saved_by(graph, old)
            if uncounted:
                extra_nodes = max(series.old_nodes - len(uncounted), 0)
                extra_bytes = max(series.old_bytes - self._saved_by(graph, uncounted), 0)
                record.nodes, record.old_nodes = record.nodes + extra_nodes, record.old_nodes + extra_nodes
                record.saved_bytes, record.old_bytes = (
                    record.saved_bytes + extra_bytes,
                    record.old_bytes + extra_bytes,
                )
                record.flags |= StepFlag.APPROXIMATE
        series.old_nodes, series.old_bytes = record.old_nodes, record.old_bytes
        return set(old)

    def _saved_by(self, graph: Walk, positions: list[int]) -> int:
        nodes = [graph.nodes[position] for position in positions]
        return SavedReader(nodes).totals(nodes, self.leaves.storages.entries).saved

    def _count_living(self, record: Step, met: Encounter, frees: bool) -> None:
        steps = self.lifetimes.steps
        steps.bury()
        record.alive, record.alive_bytes = len(steps.living), steps.size
        if (
            not record.flags & StepFlag.CREATES_GRAPH
        ):  # such a step is part of a graph that is still being built
            steps.add(met.life, record.index, 0 if frees else record.saved_bytes - record.old_bytes)

    def _check_loss(self, running: Pass, graph: Walk, outputs: Any, traced: bool) -> None:
        record = running.record
        step = (
            self.losses.first_nonfinite(outputs[0], record.index, traced and not self.schedule.routine)
            if outputs
            else 0
        )
        was_finite, self.was_finite = self.was_finite, not step
        if step:
            record.flags |= StepFlag.NONFINITE_LOSS
        if not step or not was_finite or self.nonfinite_reports >= MOST_NONFINITE_REPORTS:
            return
        self.nonfinite_reports += 1
        self.schedule.trigger("nonfinite loss")
        sizes = {leaf: probes.magnitude(probes.extremes(tensor)) for leaf, tensor in running.leaves.items()}
        running.nonfinite = NonFinite(
            step, spoiled=tuple(leaf for leaf, size in sizes.items() if probes.is_nonfinite(size))
        )
        if traced:
            running.nonfinite.forward = culprits(self.tape.extremes, nan_first=True)
        elif step == record.index:
            running.nonfinite.forward_node = earliest_nonfinite_node(graph)

    def _end(self, running: Pass, gradients: Any, error: BaseException | None, roots: list[Node]) -> None:
        record, series = running.record, running.series
        leaves = frozenset(running.leaves)
        if record.flags & StepFlag.APPROXIMATE:
            leaves |= series.leaves
        if leaves != series.leaves:
            if not series.missed.issuperset(absent := self._lasting(series.leaves - leaves)):
                series.missed |= absent
                self.schedule.trigger("absent leaf")
            series.leaves, series.leaf_set = leaves, self.leaves.set_of(leaves)
        record.leaves = series.leaf_set
        record.flags |= StepFlag.FAILED * bool(error)
        if running.watch:
            running.watch.remove()
            self._check_gradients(running, running.watch)
        if running.traced and self.schedule.tracing:
            running.traced.finish(gradients, running.watch.withholding if running.watch else [], bool(error))
        self.log.writer.add(record)
        if running.nonfinite:
            self.log.writer.add(running.nonfinite)
        if error:
            self.tape.crashes.in_backward(error, record.stack, walk(roots).nodes)
        self.tape.begin_step()
        self.calls.begin_step()
        self.schedule.end_step(record.saved_bytes, self.log.is_new)
        self.sync()
        self.log.flush()

    def _lasting(self, leaves: frozenset[int]) -> set[int]:
        """Leaves that were made for one step are not missed."""
        if not leaves:
            return set()
        lasting = {
            leaf.record.id
            for leaf in self.leaves.table.values()
            if leaf.record.parameter or leaf.trainers or leaf.steps > 1
        }
        return lasting & leaves

    def _check_gradients(self, running: Pass, watch: BackwardWatch) -> None:
        if self.nonfinite_reports >= MOST_NONFINITE_REPORTS or not watch.yields:
            return
        if found := watch.culprits():
            self.nonfinite_reports += 1
            running.nonfinite = running.nonfinite or NonFinite(running.record.index)
            running.nonfinite.backward = found
            self.log.facts.add(("nonfinite", running.record.stack))


def _is_leaf(value: object) -> bool:
    return isinstance(value, Tensor) and internals.view_base(value) is None and value.grad_fn is None
