"""Turns the calls that the mode sees into ops: where values flow, where gradient flows, what is written."""

import os
import sys
from types import FrameType
from typing import Any

import torch
from torch import Tensor

from graphlens.capture import internals, ops, probes, source
from graphlens.capture.aliases import Aliases
from graphlens.capture.crashes import Crashes
from graphlens.capture.numbers import Numbers
from graphlens.capture.saved import is_parameter, storage_of, tensors_in
from graphlens.capture.schedule import MOST_IDLE_OPS, MOST_OPS_PER_STEP
from graphlens.capture.shims import Observation
from graphlens.capture.stacks import TORCH_FOLDER, Stacks
from graphlens.capture.values import Value, Values, shape_of
from graphlens.capture.walker import nodes_since
from graphlens.trace.records import Gap, Op, OpFlag

OPTIMIZERS = os.path.join(TORCH_FOLDER, "optim", "")
CALLS_PER_OP = 8
"""Calls that make no op, such as those that prepare data, count this much less toward the limits."""

Args = tuple[Any, ...]
Kwargs = dict[str, Any]


def is_array(value: object) -> bool:
    return type(value).__name__ == "ndarray"


class Tape:
    def __init__(self, values: Values, stacks: Stacks, aliases: Aliases, crashes: Crashes) -> None:
        self.values = values
        self.stacks = stacks
        self.aliases = aliases
        self.crashes = crashes
        self.log, self.schedule, self.context = values.log, values.log.schedule, values.context
        self.memories = values.memories
        self.numbers = Numbers(stacks)
        self.special = {
            internals.GRAD_SWITCH: self._switch_gradients,
            "grad": self._get_gradient,
            "grad=": self._set_gradient,
            "data=": self._set_data,
            "requires_grad=": self._set_requires_grad,
            "requires_grad_": self._set_requires_grad,
            "detach_": self._detach_in_place,
        }
        self.begin_step()

    def begin_step(self) -> None:
        self.numbers.forget()
        self.first_op, self.calls = self.log.at, 0
        self.extremes: list[tuple[int, probes.Extremes]] = []
        """Of this step's ops, to be looked at only if the loss is not finite."""

    def is_listening(self) -> bool:
        return self.schedule.tracing and not internals.in_backward() and not internals.is_building_a_program()

    def may_read(self, tensor: Tensor) -> bool:
        """Reading values from a GPU waits for it, which a steady run must not do."""
        return tensor.is_cpu or not self.schedule.routine

    def observe(self, name: str, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        if not self.is_listening():
            return
        self.calls += 1
        if not self.calls % 1024:
            self._check_limits()
        code = caller.f_code
        if (
            code.co_filename.startswith(OPTIMIZERS)
            and code.co_name != "zero_grad"
            and "swa" not in code.co_filename
        ):
            return  # an update is one event
        if self.context.function_inputs is not None:
            self.context.function_inputs += [
                t for t in tensors_in(args) if is_parameter(t) and t.requires_grad
            ]
        elif name in self.special:
            yield from self.special[name](caller, args, kwargs)
        else:
            yield from self._operation(name, caller, args, kwargs)

    def _check_limits(self) -> None:
        made = self.log.at - self.first_op
        living = self.values.lifetimes.ops
        idle = made + self.calls // CALLS_PER_OP - (len(living.living) - len(living.dead)) * 2
        if made > MOST_OPS_PER_STEP:
            self.log.writer.add(Gap(f"Only the first {MOST_OPS_PER_STEP:,} operations of a step have lines."))
        if made > MOST_OPS_PER_STEP or (
            idle > MOST_IDLE_OPS and not self.schedule.is_forced(self.schedule.step + 1)
        ):
            self.schedule.close()

    def _operation(
        self, name: str, caller: FrameType, args: Args, kwargs: Kwargs, flags: int = 0
    ) -> Observation:
        writes = ops.is_write(name) or kwargs.get("inplace") is True
        targets = (
            tensors_in(args[:1] or list(kwargs.values())[:1]) if writes else tensors_in(kwargs.get("out"))
        )
        inputs = self._inputs(name, args, kwargs)
        is_tracked = self.values.is_tracked
        foreign = (
            self._foreign_operand(name, args, caller)
            if self.numbers.escapes or name in ops.CONSTRUCTORS
            else None
        )
        relevant = flags or foreign is not None or any(map(is_tracked, inputs)) or kwargs.get("requires_grad")
        if not (relevant or self._is_known(inputs + targets) or self._may_be_rebuilt(inputs, caller)):
            return
        stack = self.stacks.of(caller)
        read = [self.values.read(tensor, stack) for tensor in inputs]
        before = [self.values.read(target, stack) for target in targets]
        for target in targets:
            self.before_write(target, stack)
        first_node = internals.next_sequence_number()
        result, error = yield
        if error:
            self.crashes.in_operation(error, stack, inputs + targets)
            return
        results = targets or [
            each for each in tensors_in(result) if not any(each is given for given in inputs)
        ]
        if flags & OpFlag.FUNCTION:
            results = tensors_in(result)
            hidden = {id(each): each for each in self.context.function_inputs or ()}
            self.context.function_inputs = None
            read += [self.values.read(each, stack) for each in hidden.values()]
        elif not results and name not in ops.ESCAPES:
            return
        self.aliases.use(name, inputs + targets * (name in ops.REPLACING), results, stack, bool(targets))
        returned = self._returned(name, foreign, read, results, stack)
        if name in ops.ESCAPES:
            self._escape(name, stack, inputs[0], read[0], result)
        elif len(targets) > 1 and name.startswith("_foreach"):
            for position, target in enumerate(targets):
                sources = read[position :: len(targets)] if len(read) % len(targets) == 0 else read
                self._write(name, stack, self._edges(sources, False), 0, target, before[position], [])
        elif targets:
            nodes = self._new_nodes(targets, first_node)
            edges = self._edges(read, bool(nodes)) + returned
            flags |= self._describe(name, args, kwargs, targets[0], nodes)
            for target, earlier in zip(targets, before):
                op = self._write(
                    name, stack, edges, flags, target, earlier, inputs if name == "copy_" else []
                )
                self._attach(op, nodes if target is targets[0] else [], target)
        else:
            nodes = self._new_nodes(results, first_node)
            flags |= self._describe(name, args, kwargs, results[0], nodes)
            self._results(name, stack, read, returned, flags, results, nodes, inputs)

    @staticmethod
    def _inputs(name: str, args: Args, kwargs: Kwargs) -> list[Tensor]:
        """The tensors whose values the call uses."""
        if name in ops.SHAPE_FROM_REST:
            return tensors_in(args[:1])
        used = args[1:] if name in ops.SHAPE_FROM_FIRST or name in ops.REPLACING else args
        return tensors_in(
            (*used, *(value for key, value in kwargs.items() if key != "out")) if kwargs else used, 5
        )

    @staticmethod
    def _foreign_operand(name: str, args: Args, caller: FrameType) -> object:
        kinds = (float, list, tuple, int) if name in ops.CONSTRUCTORS else float
        for arg in reversed(args):
            if (
                is_array(arg)
                or (isinstance(arg, kinds) and not tensors_in(arg, 5))
                or type(arg).__name__ == "float32"
            ):
                return None if any(arg is literal for literal in caller.f_code.co_consts) else arg
            if name in ops.CONSTRUCTORS:
                break
        return None

    def _is_known(self, tensors: list[Tensor]) -> bool:
        return any(self.memories.find(tensor) or self.aliases.derived.get(tensor) for tensor in tensors)

    def _may_be_rebuilt(self, inputs: list[Tensor], caller: FrameType) -> bool:
        return bool(
            inputs and self.numbers.escapes and self.numbers.behind_unseen_tensor(self.stacks.of(caller))
        )

    def _returned(
        self, name: str, foreign: object, read: list[Value | None], results: list[Tensor], stack: int
    ) -> list[int]:
        """An edge for values that left torch and come back in this call."""
        escapes = []
        if is_array(foreign) and results:
            origin: Any = foreign
            while is_array(origin):
                origin = origin.base
            memory = self.memories.find(origin) if isinstance(origin, Tensor) else None
            escapes += [memory.exported] if memory and memory.exported >= self.log.floor else []
            if results[0].is_cpu and (shared := self.memories.of(results[0])) and name != "tensor":
                storage = shared.storage()
                shared.shared_at = shared.shared_at or (
                    stack if storage is not None and not storage.resizable() else 0
                )
        if not escapes and foreign is not None:
            escapes = self.numbers.behind(foreign, stack, ops.stem(name) in ops.ADDING)
        if not escapes and None in read and self.numbers.escapes:
            escapes = self.numbers.behind_unseen_tensor(stack)
        if not escapes:
            return []
        return [-self.values.emit("number", stack, [-escape for escape in escapes], OpFlag.LINK).id]

    @staticmethod
    def _edges(read: list[Value | None], differentiable: bool) -> list[int]:
        return [value.op if differentiable and value.flows else -value.op for value in read if value]

    @staticmethod
    def _new_nodes(results: list[Tensor], first_node: int) -> list[internals.Node]:
        if internals.next_sequence_number() == first_node:
            return []
        return nodes_since([result.grad_fn for result in results if result.requires_grad], first_node)

    def _describe(
        self, name: str, args: Args, kwargs: Kwargs, result: Tensor, nodes: list[internals.Node]
    ) -> int:
        stem = ops.stem(name)
        flags = OpFlag.TIMES_ZERO * ops.multiplies_by_zero(stem, args)
        if nodes:
            return flags | OpFlag.GRAD | OpFlag.FLAT * ops.has_zero_derivative(stem, args, kwargs, result)
        return flags | OpFlag.NO_GRAD * (not torch.is_grad_enabled())

    def _attach(self, op: Op, nodes: list[internals.Node], result: Tensor) -> None:
        if op.flags & OpFlag.NO_GRAD:
            op.switch = self.context.switch
        if nodes:
            self.values.tag(op, nodes)
            is_risky = op.name not in ops.KEEPS_FINITE and ops.stem(op.name) not in ops.KEEPS_FINITE
            if is_risky and self.may_read(result) and (found := probes.extremes(result)):
                self.extremes.append((op.id, found))

    def _results(
        self,
        name: str,
        stack: int,
        read: list[Value | None],
        returned: list[int],
        flags: int,
        results: list[Tensor],
        nodes: list[internals.Node],
        inputs: list[Tensor],
    ) -> None:
        values = self.values
        flowing = [result for result in results if result.requires_grad] if nodes else []
        if flowing:
            op = values.emit(name, stack, self._edges(read, True) + returned, flags, shape_of(flowing[0]))
            self._attach(op, nodes, flowing[0])
            for result in flowing:
                one = (
                    op
                    if len(flowing) == 1
                    else values.emit(name, stack, [op.id], OpFlag.LINK | OpFlag.GRAD, shape_of(result))
                )
                values.assign(result, one)
        edges = self._edges(read, False) + returned
        for result in results:
            if nodes and result.requires_grad:
                continue
            is_view = bool(inputs) and storage_of(result) is storage_of(inputs[0])
            like = read[0] if is_view else None
            op_flags = flags & ~(OpFlag.GRAD | OpFlag.FLAT) | OpFlag.DISCRETE * (
                not result.dtype.is_floating_point and not result.dtype.is_complex
            )
            if name == "detach" and like and like.flows and (spans := self.stacks.user_spans[stack]):
                op_flags |= OpFlag.DROPPED * source.is_dropped_detach(spans[-1])
            origin = 0
            if edges:
                op = values.emit(name, stack, edges, op_flags, shape_of(result))
                self._attach(op, [], result)
                origin = values.assign(result, op, like).op
            if name in ops.ALIASING:
                self._take_alias(result, inputs[0], stack, name, like)
            elif result.requires_grad and not (is_view and internals.view_base(result) is not None):
                values.leaf(result, stack, origin)

    def _take_alias(self, result: object, tensor: Tensor, stack: int, name: str, value: Value | None) -> None:
        self.aliases.take(
            result, tensor, stack, name, value.leaf if value else None, bool(value and value.of_gradient)
        )

    def _escape(self, name: str, stack: int, tensor: Tensor, value: Value | None, result: object) -> None:
        op = value and self.values.emit(name, stack, [-value.op], OpFlag.ESCAPE, shape_of(tensor))
        if op and name != "__bool__":
            self.numbers.escape(op.id, stack, result)
        if name in ops.ALIASING and (memory := self.memories.of(tensor)):
            memory.exported, memory.shared_at = op.id if op else 0, memory.shared_at or stack
            self.memories.expose(memory, 0, may_read=True)
            self._take_alias(result, tensor, stack, "numpy", value)

    def before_write(self, target: Tensor, stack: int) -> None:
        if memory := self.memories.find(target):
            self.memories.expose(memory, stack, self.may_read(target))

    def _write(
        self,
        name: str,
        stack: int,
        edges: list[int],
        flags: int,
        target: Tensor,
        earlier: Value | None,
        copied: list[Tensor],
    ) -> Op:
        flags |= OpFlag.WRITE | OpFlag.CLEAR * bool(name in ops.REPLACING or flags & OpFlag.TIMES_ZERO)
        flags |= OpFlag.GRADIENT * bool(earlier and earlier.of_gradient)
        leaf = (
            earlier.leaf if earlier and earlier.leaf else self.values.leaves.storages.get(storage_of(target))
        )
        op = self.values.emit(name, stack, edges, flags, shape_of(target), leaf.record.id if leaf else 0)
        if flags & OpFlag.GRAD or not target.requires_grad:
            if edges or earlier:
                self.values.assign(target, op, None if flags & OpFlag.GRAD else earlier)
        if memory := self.memories.of(target):
            memory.write, memory.write_stack = op.id if edges else 0, stack
            if name != "__setitem__" or leaf:
                self.aliases.overwrite(target, memory, copied)
        return op

    def observe_function(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        """A custom Function is one op. What its forward does inside is its own business."""
        if not self.is_listening() or self.context.function_inputs is not None:
            return
        observation = self._operation(f"{args[0].__name__}.apply", caller, args[1:], kwargs, OpFlag.FUNCTION)
        self.context.function_inputs = []
        try:
            yield from observation
        finally:
            self.context.function_inputs = None

    def _switch_gradients(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        self.note_switch(caller)
        yield from ()

    def note_switch(self, caller: FrameType) -> None:
        """Called before gradients may be turned off. Of nested blocks, the outermost is the one to name."""
        is_entering = caller.f_code.co_name == "__enter__" and caller.f_code.co_qualname.startswith(
            "set_grad"
        )
        if torch.is_grad_enabled() or (is_entering and self.context.switch):
            self.context.switch = self.stacks.of(caller)

    def _get_gradient(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        leaf = self.values.leaves.table.get(args[0])
        gradient, _ = yield
        if leaf is None or gradient is None:
            if (leaf or gradient is not None) and self.stacks.is_user(caller.f_code.co_filename):
                flags = OpFlag.GRADIENT | OpFlag.ABSENT * (gradient is None)
                self.values.emit(
                    "grad", self.stacks.of(caller), (), flags, leaf=leaf.record.id if leaf else 0
                )
            return
        references, stack = sys.getrefcount(gradient), self.stacks.of(caller)
        known = self.values.table.get(gradient)
        edges = [known.op if known.flows else -known.op] if known else []
        flags = OpFlag.GRADIENT | (OpFlag.GRAD if known and known.flows else 0)
        op = self.values.emit("grad", stack, edges, flags, shape_of(gradient), leaf.record.id)
        self.values.assign(gradient, op, Value(0, False, False, leaf, of_gradient=True))
        self.aliases.take_gradient(gradient, stack, leaf, references)

    def _set_gradient(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        yield from self._replace("grad=", caller, args, OpFlag.GRADIENT)

    def _set_data(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        tensor, data = args
        if isinstance(data, Tensor) and storage_of(data) is not storage_of(tensor):
            self.memories.replace_data(tensor, data, self.stacks.of(caller), self.may_read(tensor))
            yield from self._replace("data=", caller, args, 0)

    def _replace(self, name: str, caller: FrameType, args: Args, flags: int) -> Observation:
        tensor, stack = args[0], self.stacks.of(caller)
        given = tensors_in(args[1:])
        edges = self._edges([self.values.read(each, stack) for each in given], False)
        own = self.values.table.get(tensor)
        leaf = self.values.leaves.table.get(tensor) or (own.leaf if own else None)
        flags |= OpFlag.WRITE | OpFlag.CLEAR | OpFlag.GRADIENT * bool(own and own.of_gradient)
        if name == "data=":
            self.aliases.use(name, [*given, tensor], [], stack, writes=True)
        _, error = yield
        if error or not (leaf or edges):
            return
        op = self.values.emit(name, stack, edges, flags, leaf=leaf.record.id if leaf else 0)
        if name == "data=" and (memory := self.memories.of(tensor)):
            memory.write, memory.write_stack = op.id, stack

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
