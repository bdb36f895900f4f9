"""Optimizers: what they hold, when they step, and what a traced update did to each parameter."""

from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from torch import Tensor
from torch.optim import Optimizer

from graphlens.capture import internals, probes
from graphlens.capture.far_updates import FAR_APART
from graphlens.capture.leaves import Trainer
from graphlens.capture.names import name_everything
from graphlens.capture.readings import Reading
from graphlens.capture.shims import Args, Kwargs, Observation
from graphlens.capture.tables import SideTable
from graphlens.capture.tape import Tape
from graphlens.trace import records
from graphlens.trace.records import Applied, Update

MOST_NAMED_OPTIMIZERS = 16
MOST_UNWRITTEN = 1000


def parameters_of(optimizer: Optimizer) -> list[Tensor]:
    groups = vars(optimizer).get("param_groups") or optimizer.param_groups
    lists = (group["params"] for group in groups if not isinstance(group["params"], Iterator))  # it would be used up
    return [parameter for parameters in lists for parameter in parameters]


class Updates:
    def __init__(
        self,
        tape: Tape,
        sync: Callable[..., None],
        on_update: Callable[[], None],
        reached_since: Callable[[int], set[int]],
    ) -> None:
        self.tape, self.stacks, self.writer = tape, tape.stacks, tape.log.writer
        self.sync = sync
        self.on_update, self.reached_since = on_update, reached_since
        self.log, self.schedule, self.leaves = tape.log, tape.schedule, tape.values.leaves
        self.trainers = SideTable[Trainer]()
        self.count = 0
        self.sites: set[int] = set()
        self.running: dict[int, bool] = {}
        """The ids of optimizers that are stepping, and whether each has a reading."""
        self.readings = SideTable[Reading]()
        """They hold parameters, and a step that raises leaves its own behind."""

    def observe_new_group(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        _, error = yield
        if not error:
            parameters = args[0].param_groups[-1]["params"]
            self.register(args[0], parameters, self.stacks.of(caller))
            if self.count <= MOST_NAMED_OPTIMIZERS and len(args[0].param_groups) == 1:
                name_everything(caller, self.stacks, self.leaves)
            self.schedule.trigger("optimizer")
            self.sync()

    def register(self, optimizer: Optimizer, parameters: list[Tensor], stack: int) -> Trainer:
        trainer = self.trainers.get(optimizer)
        is_new = trainer is None
        if trainer is None:
            self.count += 1
            trainer = self.trainers.set(optimizer, Trainer(self.count, iteration=self.schedule.iteration))
        added = []
        for parameter in parameters:
            leaf = self.leaves.of(parameter)
            if not any(known is trainer for known in leaf.trainers):
                leaf.trainers = [*leaf.trainers[-3:], trainer]
                self.leaves.note_storage(parameter, leaf)
                added.append(leaf.record.id)
        if added or is_new:
            self.writer.add(records.Optimizer(trainer.id, type(optimizer).__name__, stack, tuple(added)))
        return trainer

    def before(self, caller: FrameType, optimizer: Optimizer, has_closure: bool) -> None:
        """Called only while tracing."""
        stack, parameters = self.stacks.of(caller.f_back or caller), parameters_of(optimizer)
        is_first = not self.register(optimizer, parameters, stack).rates
        may_read = self.schedule.may_read if has_closure or self.schedule.wants_values_of_update() else lambda _: False
        reading = Reading(parameters, may_read, self.log.at, has_closure, is_first)
        self.running[id(optimizer)] = True
        self.readings.set(optimizer, reading)
        if not has_closure:
            reading.read_gradients()
            for parameter in reading.used:
                self.tape.writes.prepare(parameter, stack)
            self.sync(pause=True)

    def after(self, caller: FrameType, optimizer: Optimizer) -> None:
        key, schedule = id(optimizer), self.schedule
        if key not in self.running:  # a subclass has called its parent's step
            return
        reading = self.readings.pop(optimizer) if self.running.pop(key) else None
        stack = self.stacks.of(caller.f_back or caller)
        entry = self.trainers.entries.get(key)
        trainer = entry[0] if entry else self.register(optimizer, parameters_of(optimizer), stack)
        if not trainer.updates:
            schedule.has_optimizer |= not internals.in_backward()
            schedule.trigger("optimizer step")
            if schedule.tracing and not reading:  # the next update may be too far off to be traced
                reading = Reading(parameters_of(optimizer), schedule.may_read, self.log.at, True, is_first=True)
        wait, trainer.iteration = schedule.iteration - trainer.iteration, schedule.iteration
        if wait > FAR_APART:
            schedule.note_far_update(trainer.id, wait, trainer.far_wait)
            trainer.far_wait = wait
        else:
            schedule.far.last_near_update = schedule.iteration
        if stack != trainer.stack:
            schedule.sight(stack, is_news=stack not in self.sites and trainer.updates > 0)
            self.sites.add(stack)
        last_update, trainer.after = trainer.after, schedule.step
        trainer.updates, trainer.stack = trainer.updates + 1, stack
        self.writer.add(Update(trainer.id, stack, trainer.after))
        if schedule.tracing:
            if reading:
                self._describe(optimizer, trainer, reading, last_update)
            self.on_update()
            self.tape.aliases.note_survivors()
            if not internals.in_backward():  # a window must not close on a pass that is running
                schedule.end_update(stack, self.log.is_new)
            self.sync()
            self.log.flush()
        elif not trainer.updates % MOST_UNWRITTEN:  # gradients that are set by hand come with no step
            self.writer.flush()

    def _repeated(self, reading: Reading, trainer: Trainer, last_update: int) -> list[Tensor]:
        fed, repeated = self.reached_since(last_update), []
        sizes = dict(zip(map(id, reading.readable), reading.sizes))
        for parameter in reading.used:
            if leaf := self.leaves.table.get(parameter):
                earlier, leaf.gradient_size = leaf.gradient_size, sizes.get(id(parameter))
                if leaf.record.id not in fed and leaf.gradient_size != 0:
                    self.log.note_and_look_longer("unfed", trainer.stack)
                    repeated += [parameter] * (earlier is not None and earlier == leaf.gradient_size)
        return repeated

    def _describe(self, optimizer: Optimizer, trainer: Trainer, reading: Reading, last_update: int) -> None:
        def ids(parameters: Any) -> int:
            return self.leaves.set_of(leaf.record.id for leaf in map(self.leaves.table.get, parameters) if leaf)

        if reading.reads_after:
            reading.read_gradients()
        checked, stalled = reading.check_for_stalls(optimizer, trainer)
        is_scaled = vars(optimizer).get("found_inf") is not None  # a fused step skips overflows by itself
        sizes = [] if is_scaled else list(zip(reading.readable, reading.sizes))
        applied = Applied(
            trainer.id,
            trainer.stack,
            reading.at,
            self.log.at,
            held=ids(parameter for parameter in reading.parameters if parameter.requires_grad),
            used=ids(reading.used),
            checked=ids(checked),
            stalled=ids(stalled),
            nonfinite=ids(parameter for parameter, size in sizes if probes.is_nonfinite(size)),
            zero=ids(parameter for parameter, size in sizes if size == 0),
            repeated=ids(self._repeated(reading, trainer, last_update)),
        )
        self.log.at += 1
        self.schedule.work += len(reading.parameters) - len(reading.used)  # the pass has counted the others
        if stalled or not applied.used:
            self.schedule.look_longer()
        self.log.add(applied, (trainer.stack, bool(applied.used)))
        for symptom in ("stalled", "nonfinite", "zero"):
            if getattr(applied, symptom):
                self.log.note(symptom, trainer.stack)
        if checked and not stalled and ("stalled", trainer.stack) in self.log.facts:
            self.log.note("moving again", trainer.stack)
