"""Decides which of the calls that the mode sees are recorded, and by which part."""

import os
from functools import partial
from types import FrameType

from torch import Tensor

from graphlens.capture import internals, ops
from graphlens.capture.attributes import Attributes
from graphlens.capture.crashes import Crashes
from graphlens.capture.operations import Operations
from graphlens.capture.ops import Kind
from graphlens.capture.saved import is_parameter, tensors_in
from graphlens.capture.schedule import MOST_IDLE_OPS, MOST_IDLE_OPS_IN_A_SAMPLE, MOST_OPS_PER_STEP
from graphlens.capture.shims import Args, Kwargs, Observation
from graphlens.capture.stacks import TORCH_FOLDER, Stacks
from graphlens.capture.values import Values
from graphlens.capture.writes import Writes
from graphlens.trace.records import Gap

MACHINERY = tuple(os.path.join(TORCH_FOLDER, *path, "") for path in (["optim"], ["distributed", "fsdp"]))
"""An update is one event, and the gathering of a sharded parameter is none."""
CALLS_PER_CHECK = 1024
CALLS_PER_OP = 8
"""Calls that make no op, such as those that prepare data, count this much less toward the limits."""


def _is_machinery(caller: FrameType) -> bool:
    return caller.f_code.co_name != "zero_grad" and not caller.f_code.co_filename.endswith("swa_utils.py")


class Tape:
    def __init__(self, values: Values, stacks: Stacks) -> None:
        self.values, self.stacks = values, stacks
        self.log, self.schedule, self.context = values.log, values.log.schedule, values.context
        self.crashes = Crashes(values, stacks)
        self.operations = Operations(values, stacks)
        self.aliases = self.operations.aliases
        self.writes = Writes(self.operations, self.crashes)
        self.attributes = Attributes(self.operations, self.crashes).observers
        self.begin_step()

    def begin_step(self) -> None:
        self.operations.begin_step()
        self.first_op, self.calls = self.log.at, 0

    def is_listening(self) -> bool:
        return self.schedule.tracing and not internals.in_backward() and not internals.is_building_a_program()

    def observe(self, kind: Kind, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        if not kind.needs_notice and not ops.is_told_to_write(kwargs):
            first_node = internals.next_sequence_number()
            self.note(kind, caller, args, kwargs, first_node, *(yield))
        elif self._admits(caller, args):
            observer = self.attributes.get(kind.name) or partial(self.writes.observe, kind)
            yield from observer(caller, args, kwargs)

    def note(
        self,
        kind: Kind,
        caller: FrameType,
        args: Args,
        kwargs: Kwargs,
        first_node: int,
        result: object,
        error: BaseException | None,
    ) -> None:
        """For a call that changes nothing, as most do, it is enough to be told afterwards."""
        if not self._admits(caller, args):
            return
        if error:
            self.crashes.in_operation(error, self.stacks.of(caller), tensors_in(args))
        else:
            self.operations.record(kind, caller, args, kwargs, result, first_node)

    def _admits(self, caller: FrameType, args: Args) -> bool:
        if not self.is_listening():
            return False
        self.calls += 1
        if not self.calls % CALLS_PER_CHECK:
            self._check_limits()
        if caller.f_code.co_filename.startswith(MACHINERY) and _is_machinery(caller):
            return False
        if (used := self.context.function_inputs) is not None:
            used += [tensor for tensor in tensors_in(args) if is_parameter(tensor) and tensor.requires_grad]
        return used is None

    def observe_function(self, function: type, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        """A custom Function is one op. Of its forward, only the parameters that it uses are noted."""
        context = self.context
        if not self.is_listening() or context.function_inputs is not None:
            return
        stack = self.stacks.of(caller)
        read = [self.values.read(tensor, stack) for tensor in tensors_in((args, kwargs))]  # it may write to them
        first_node = internals.next_sequence_number()
        used: list[Tensor] = []
        context.function_inputs = used
        try:
            result, error = yield
        finally:
            context.function_inputs = None
        if error:
            self.crashes.in_operation(error, stack, [])
        else:
            read += [self.values.read(each, stack) for each in {id(each): each for each in used}.values()]
            kind = ops.kind_named(f"{function.__name__}.apply")
            self.operations.record_function(kind, stack, read, tensors_in(result), first_node)

    def _check_limits(self) -> None:
        made, living = self.log.at - self.first_op, self.values.lifetimes.ops
        idle = made + self.calls // CALLS_PER_OP - 2 * (len(living.living) - len(living.dead))
        if made > MOST_OPS_PER_STEP:
            self.log.writer.add(Gap(f"Only the first {MOST_OPS_PER_STEP:,} operations of a step have lines."))
            self.schedule.close()
        elif idle > MOST_IDLE_OPS or (idle > MOST_IDLE_OPS_IN_A_SAMPLE and self.schedule.routine):
            self.schedule.interrupt(self.log.is_new)
