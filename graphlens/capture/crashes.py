"""Records autograd's errors, with what can still be learned about their cause."""

import torch
from torch import Tensor

from graphlens.capture import internals
from graphlens.capture.internals import Node
from graphlens.capture.saved import held_by, slots_of, storage_of
from graphlens.capture.stacks import Stacks, storable
from graphlens.capture.values import Values
from graphlens.trace.crashes import CrashKind, crash_kind
from graphlens.trace.records import Crash

LONGEST_MESSAGE = 600
ABOUT_A_SAVED_TENSOR = (CrashKind.MODIFIED, CrashKind.DETACHED_IN_PLACE)


class Crashes:
    def __init__(self, values: Values, stacks: Stacks) -> None:
        self.values = values
        self.stacks = stacks
        self.log = values.log
        self.last_message = ""

    def _describe(self, error: BaseException, stack: int) -> Crash | None:
        """Other errors are not recorded: their text may hold anything."""
        message = _message(error)
        if not message or not (kind := crash_kind(message)):
            return None
        self.last_message = message
        schedule = self.log.schedule
        text = storable(message[:LONGEST_MESSAGE])
        return Crash(kind.value, text, stack, schedule.step + 1, at=self.log.at * schedule.tracing)

    def _record(self, crash: Crash) -> None:
        self.log.schedule.routine = False  # keep the sample that led up to it
        self.log.writer.add(crash)
        self.log.flush()

    def uncaught(self, error: BaseException) -> None:
        """An error that is on its way out of the program, and may have come while tracing was off."""
        is_known = _message(error) == self.last_message
        if not is_known and (crash := self._describe(error, self.stacks.of_traceback(error.__traceback__))):
            self._record(crash)

    def in_operation(self, error: BaseException, stack: int, tensors: list[Tensor]) -> None:
        if _message(error) == self.last_message and not tensors:  # the same one, on its way out
            return
        if crash := self._describe(error, stack):
            memories = filter(None, map(self.values.memories.find, tensors))
            crash.write = next((memory.write_stack for memory in memories if memory.write_stack), 0)
            owners = (self.values.table.get(tensor) for tensor in tensors)
            crash.leaf = next((value.leaf.record.id for value in owners if value and value.leaf), 0)
            self._record(crash)

    def in_backward(self, error: BaseException, stack: int, nodes: list[Node]) -> None:
        crash = self._describe(error, stack)
        if crash is None:
            return
        crash.step, crash.in_backward = self.log.schedule.step, True
        if crash.kind in ABOUT_A_SAVED_TENSOR:
            for node in sorted(nodes, key=internals.sequence_number, reverse=True):  # the engine's order
                if slot := _failing_slot(node, crash.kind):
                    self._blame(crash, node, slot)
                    break
        elif crash.kind == CrashKind.NO_GRAPH and not torch.is_grad_enabled() and not self.values.context.switch:
            crash.write = self.values.presumed_switch()
        self._record(crash)

    def _blame(self, crash: Crash, node: Node, slot: str) -> None:
        crash.saver_kind = type(node).__name__
        held = [each.tensor for each in held_by(node) if each.slot == slot and each.tensor is not None]
        storages = [storage_of(tensor) for tensor in held]
        if tag := self.values.lifetimes.tag_of(node):
            crash.saver = tag.op
            written = [saver for saver in tag.savers if saver.written]
            exact = [saver for saver in written if any(saver.memory.storage() is each for each in storages)]
            crash.write = next((saver.written for saver in exact + written), 0)
        if leaf := next(filter(None, map(self.values.leaves.storages.get, storages)), None):
            crash.leaf = leaf.record.id
            crash.write = crash.write or next((trainer.stack for trainer in leaf.trainers), 0)


def _message(error: BaseException) -> str | None:
    first = error.args[0] if isinstance(error, RuntimeError) and error.args else None
    return first if isinstance(first, str) else None


def _failing_slot(node: Node, kind: str) -> str | None:
    node = internals.wrapped_node(node) or node
    hooked = {held.slot for held in held_by(node) if held.packed}
    for slot in slots_of(node).names:
        try:
            if slot not in hooked:
                internals.unpack(node, slot)
        except RuntimeError as error:
            if crash_kind(str(error)) == kind:
                return slot
    return None
