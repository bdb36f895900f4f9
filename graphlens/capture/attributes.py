"""Records what changes a tensor's standing with autograd: .grad, .data, requires_grad and grad mode."""

import sys
from types import FrameType

import torch
from torch import Tensor

from graphlens.capture import internals
from graphlens.capture.crashes import Crashes
from graphlens.capture.operations import Operations, edges_from
from graphlens.capture.saved import is_parameter, shape_of, storage_of, tensors_in
from graphlens.capture.shims import Args, Kwargs, Observation, Observer
from graphlens.capture.tripwire import tripwire
from graphlens.capture.values import Value
from graphlens.trace.records import OpFlag


class Attributes:
    def __init__(self, operations: Operations, crashes: Crashes) -> None:
        self.values, self.stacks, self.crashes = operations.values, operations.stacks, crashes
        self.memories, self.aliases, self.schedule = (operations.memories, operations.aliases, operations.schedule)
        self.observers: dict[str, Observer] = {
            internals.GRAD_SWITCH: self._switch_gradients,
            "grad": self._get_gradient,
            "grad=": self._set_gradient,
            "data=": self._set_data,
            "requires_grad=": self._set_requires_grad,
            "requires_grad_": self._set_requires_grad,
            "detach_": self._detach_in_place,
        }

    def _switch_gradients(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        """Of nested blocks, the outermost is the one to name."""
        context = self.values.context
        # `with set_grad_enabled(False)` has switched once already, in its constructor.
        if torch.is_grad_enabled() or (context.switch and caller.f_code.co_qualname == "set_grad_enabled.__enter__"):
            context.switch = self.stacks.of(caller)
        yield from ()

    def _get_gradient(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        if caller.f_code.co_name == "zero_grad" and internals.only_checks_gradient(caller):
            return
        values = self.values
        leaf = values.leaves.table.get(args[0])
        gradient, _ = yield
        if leaf is None or gradient is None:
            if (leaf or gradient is not None) and self.stacks.is_user(caller.f_code.co_filename):
                flags = OpFlag.GRADIENT | OpFlag.ABSENT * (gradient is None)
                values.emit("grad", self.stacks.of(caller), (), flags, leaf=leaf.record.id if leaf else 0)
            return
        references, stack = sys.getrefcount(gradient), self.stacks.of(caller)
        known = values.table.get(gradient)
        flags = OpFlag.GRADIENT | OpFlag.GRAD * bool(known and known.flows)
        op = values.emit("grad", stack, edges_from([known], True), flags, shape_of(gradient), leaf.record.id)
        values.assign(gradient, op, Value(0, False, False, leaf, of_gradient=True))
        self.aliases.take_gradient(gradient, stack, leaf, references)

    def _set_gradient(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        stack = self.stacks.of(caller)
        edges = self._sources(tensors_in(args[1:]), stack)
        _, error = yield
        if not error:
            self._replace("grad=", stack, args[0], edges, OpFlag.GRADIENT)

    def _set_data(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        tensor, data = args[0], args[-1]  # `del` gives only the tensor
        if not isinstance(data, Tensor) or storage_of(data) is storage_of(tensor):
            return
        if tensor.requires_grad and not is_parameter(tensor):
            tripwire.trip()  # the node that made it keeps the old storage, so no other slot can stand for that one
        stack = self.stacks.of(caller)
        self.memories.replace_data(tensor, data, stack, self.schedule.may_read(tensor))
        self.aliases.use("data=", [data, tensor], [], stack, writes=True)
        edges = self._sources([data], stack)
        _, error = yield
        if (
            not error
            and (op := self._replace("data=", stack, tensor, edges, 0))
            and (memory := self.memories.of(tensor))
        ):
            self.memories.note_write(memory, op, stack)

    def _sources(self, tensors: list[Tensor], stack: int) -> list[int]:
        return edges_from([self.values.read(tensor, stack) for tensor in tensors], False)

    def _replace(self, name: str, stack: int, tensor: Tensor, edges: list[int], flags: int) -> int:
        own = self.values.table.get(tensor)
        leaf = self.values.leaves.table.get(tensor) or (own and own.leaf)
        flags |= OpFlag.WRITE | OpFlag.CLEAR | OpFlag.GRADIENT * bool(own and own.of_gradient)
        return (
            self.values.emit(name, stack, edges, flags, leaf=leaf.record.id if leaf else 0).id if leaf or edges else 0
        )

    def _set_requires_grad(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        tensor, required = args[0], args[0].requires_grad
        _, error = yield
        if not error and tensor.requires_grad != required:
            stack = self.stacks.of(caller)
            if required and (leaf := self.values.leaves.table.get(tensor)):
                self.values.emit("freeze", stack, (), OpFlag.LINK, leaf=leaf.record.id)
            self.values.read(tensor, stack)

    def _detach_in_place(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        tensor, stack = args[0], self.stacks.of(caller)
        value = self.values.read(tensor, stack)
        _, error = yield
        if error:
            self.crashes.in_operation(error, stack, [tensor])
        elif value and value.flows:
            self.values.assign(tensor, self.values.emit("detach_", stack, [-value.op], 0, shape_of(tensor)))
