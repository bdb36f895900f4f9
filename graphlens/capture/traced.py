"""What a traced step records on top of the walk: its place on the tape, and the state of gradients."""

from itertools import compress
from typing import Any

from torch import Tensor

from graphlens.capture import internals, probes
from graphlens.capture.leaves import KnownLeaf
from graphlens.capture.lifetimes import Tag
from graphlens.capture.memory import Saver
from graphlens.capture.saved import shape_of
from graphlens.capture.tape import Tape
from graphlens.capture.values import Value
from graphlens.capture.walker import Walk, leading_to
from graphlens.trace.records import Backward, Mutation, OpFlag, Step, StepFlag

MOST_SKIPS = 16
"""A scaler skips an update now and then, which must not pass for having seen them stop."""


class TracedPass:
    def __init__(
        self,
        tape: Tape,
        step: Step,
        graph: Walk,
        tags: list[Tag | None],
        targets: tuple[int, ...],
        outputs: Any,
        inputs: Any,
        leaves: dict[int, Tensor],
    ) -> None:
        self.tape, self.values, self.step = tape, tape.values, step
        self.inputs, self.leaves = inputs, leaves
        self.input_values = [self._read(each) for each in inputs]
        roots = tuple(value.op for value in map(self._read, outputs) if value)
        asked = tuple(value.op if value else 0 for value in self.input_values)
        ops = tuple(tag.op if tag else 0 for tag in tags)
        self.record = Backward(step.index, tape.log.at, roots, ops, asked)
        tape.log.at += 1
        if step.flags & StepFlag.ACCUMULATES:
            self.record.carried = tuple(leaf for leaf, tensor in leaves.items() if self._has_gradient(tensor))
        self.known = list(map(self.values.leaves.of, leaves.values()))
        self.record.moved = tuple(compress(leaves, map(_has_moved, self.known, leaves.values())))
        running = leading_to(graph, targets) if inputs else range(len(tags))
        self.savers = [saver for tag in {tags[each] for each in running} if tag for saver in tag.savers]
        self.mutations = self._mutations()

    def note_fates(self, previous_step: int) -> None:
        """What became of the series' last gradients. A `zero_grad` or an update that is left out shows only here."""
        carried = set(self.record.carried)
        for (leaf, tensor), known in zip(self.leaves.items(), self.known):
            updated_after = [trainer.after for trainer in known.trainers if trainer.updates]
            reached_at, known.reached_at = known.reached_at, self.record.at
            was_used = max(updated_after) >= previous_step if updated_after else self._was_written(tensor, reached_at)
            if was_used and leaf in carried:
                self.tape.log.note("used again", self.step.stack)
                self.tape.schedule.look_between_steps()
            elif was_used is False and leaf not in carried:
                has_stopped = any(self.step.index - step > MOST_SKIPS for step in updated_after)
                self.tape.log.note("cleared unused", self.step.stack, has_stopped)

    def _was_written(self, tensor: Tensor, reached_at: int) -> bool | None:
        """None if it may have been updated by hand while tracing was off."""
        memory = self.values.memories.find(tensor)
        return bool(memory and memory.write > reached_at) if reached_at >= self.tape.log.floor else None

    def _read(self, tensor: object) -> Value | None:
        return self.values.read(tensor, self.step.stack) if isinstance(tensor, Tensor) else None

    def _has_gradient(self, leaf: Tensor) -> bool:
        gradient = leaf.grad
        if gradient is None:
            return False
        return not self.tape.schedule.may_read(gradient) or probes.magnitude(probes.extremes(gradient)) != 0

    def _mutations(self) -> list[Mutation]:
        found: dict[int, Mutation] = {}
        for saver in sorted(self.savers, key=lambda saver: saver.op):
            stack = saver.written or saver.memory.shared_at
            if stack and stack not in found and _has_changed(saver):
                leaf = self.values.leaves.storages.get(saver.memory.storage())
                found[stack] = Mutation(
                    self.step.index, saver.op, stack, not saver.written, leaf.record.id if leaf else 0
                )
        return list(found.values())

    def finish(self, gradients: Any, withholding: list[int], failed: bool) -> None:
        flags, log = self.step.flags, self.tape.log
        if flags & StepFlag.ACCUMULATES and not failed:
            self.record.empty = tuple(leaf for leaf, tensor in self.leaves.items() if tensor.grad is None)
        self.record.withheld = tuple(self.record.ops[position] for position in withholding)
        log.add(self.record, (self.step.stack, bool(self.record.carried), bool(self.record.empty), self.step.flags))
        if failed:
            return
        for mutation in self.mutations:
            log.add(mutation, ("mutation", mutation.stack))
        for saver in () if flags & StepFlag.RETAINS else self.savers:
            saver.spent = True
        if not flags & StepFlag.ACCUMULATES:
            for gradient, value in zip(gradients, self.input_values):
                self._note_gradient(gradient, value)
        else:
            for tensor in self.leaves.values():
                if (gradient := tensor.grad) is not None:
                    self.values.table.pop(gradient)
                    if gradient.requires_grad:
                        self._note_gradient(gradient, None)

    def _note_gradient(self, gradient: Tensor | None, of: Value | None) -> None:
        if gradient is None:
            return
        leaf = of.leaf.record.id if of and of.leaf else 0
        base = internals.view_base(gradient)
        if gradient.requires_grad and (gradient if base is None else base).grad_fn is not None:
            self.values.adopt(gradient, "autograd.grad", self.step.stack, OpFlag.GRADIENT, leaf)
        else:
            sources = [-root for root in self.record.roots]
            op = self.values.emit("autograd.grad", self.step.stack, sources, OpFlag.GRADIENT, shape_of(gradient), leaf)
            self.values.assign(gradient, op)


def _has_moved(leaf: KnownLeaf, tensor: Tensor) -> bool:
    earlier, leaf.version = leaf.version, internals.version(tensor)
    leaf.steps += 1
    return leaf.steps > 1 and leaf.version != earlier


def _has_changed(saver: Saver) -> bool:
    if saver.replaced:
        return True
    return saver.checksum is not None and saver.current_checksum() not in (None, saver.checksum)
