"""Records a call that makes new values: which values went in, and whether gradient flows back."""

from types import FrameType
from typing import Any

import torch
from torch import Tensor

from graphlens.capture import internals, ops, probes, source
from graphlens.capture.aliases import Aliases
from graphlens.capture.internals import Node
from graphlens.capture.numbers import Numbers, foreign_operand, is_array
from graphlens.capture.ops import Kind
from graphlens.capture.saved import shape_of, storage_of, tensors_in
from graphlens.capture.shims import Args, Kwargs
from graphlens.capture.stacks import Stacks
from graphlens.capture.values import Value, Values
from graphlens.capture.walker import nodes_since
from graphlens.trace.records import Op, OpFlag

Read = list[Value | None]


def edges_from(read: Read, differentiable: bool) -> list[int]:
    return [value.op if differentiable and value.flows else -value.op for value in read if value]


def new_nodes(results: list[Tensor], first_node: int) -> list[Node]:
    if internals.next_sequence_number() == first_node:
        return []
    tips = [result.grad_fn for result in results if result.requires_grad]  # asking a view may make one more
    return nodes_since(tips, first_node, internals.next_sequence_number() - first_node)


class Operations:
    def __init__(self, values: Values, stacks: Stacks) -> None:
        self.values, self.stacks = values, stacks
        self.memories, self.schedule = values.memories, values.log.schedule
        self.aliases = Aliases(values.memories, values.log)
        self.numbers = Numbers(stacks)
        self.begin_step()

    def begin_step(self) -> None:
        self.numbers.forget()
        self.extremes: list[tuple[int, probes.Extremes]] = []
        """Of this step's ops, to be looked at only if the loss is not finite."""

    def record(self, kind: Kind, caller: FrameType, args: Args, kwargs: Kwargs, result: Any, first_node: int) -> None:
        inputs = ops.inputs_of(kind, args, kwargs)
        given = set(map(id, inputs))
        results = [each for each in tensors_in(result) if id(each) not in given]
        if not results and not (kind.escapes and inputs):
            return
        nodes = new_nodes(results, first_node)
        foreign = foreign_operand(kind, args, caller) if self.numbers.escapes or kind.constructs else None
        if not (nodes or kind.aliases or is_array(foreign) or self._matters(inputs + results, foreign, caller)):
            return
        stack = self.stacks.of(caller, self.values.context.anchor)
        read = [self.values.read(tensor, stack) for tensor in inputs]
        self.aliases.use(kind.name, inputs, results, stack, writes=False)
        if kind.escapes:
            self._escape(kind, stack, inputs[0], read[0], result)
            return
        returned = self.returned(kind, foreign, read, results, stack)
        flags = ops.flags_of(kind, args, kwargs, results[0], bool(nodes))
        if nodes:
            results = self._differentiable(kind, stack, edges_from(read, True) + returned, flags, results, nodes)
        for each in results:
            edges = edges_from(read, False) + returned
            is_view = bool(inputs) and storage_of(each) is storage_of(inputs[0])
            like = read[0] if is_view else None
            origin = self._cut(kind, stack, edges, flags, each, like)
            if kind.aliases:
                self._take_alias(each, inputs[0], stack, kind.name, like)
            elif each.requires_grad and not (is_view and internals.view_base(each) is not None):
                self.values.leaf(each, stack, origin)

    def record_function(self, kind: Kind, stack: int, read: Read, results: list[Tensor], first_node: int) -> None:
        flags = OpFlag.FUNCTION | OpFlag.NO_GRAD * (not torch.is_grad_enabled())
        if nodes := new_nodes(results, first_node):
            results = self._differentiable(kind, stack, edges_from(read, True), flags | OpFlag.GRAD, results, nodes)
        for result in results:
            self._cut(kind, stack, edges_from(read, False), flags, result, None)

    def _matters(self, tensors: list[Tensor], foreign: object, caller: FrameType) -> bool:
        """Calls that only prepare data do not."""
        if any(map(self.values.is_tracked, tensors)) or any(map(self.aliases.is_followed, tensors)):
            return True
        if not self.numbers.escapes:
            return False
        return foreign is not None or bool(self.numbers.behind_unseen_tensor(self.stacks.of(caller)))

    def _differentiable(
        self, kind: Kind, stack: int, edges: list[int], flags: int, results: list[Tensor], nodes: list[Node]
    ) -> list[Tensor]:
        """Returns the results that have no gradient, such as the indices of a maximum."""
        values = self.values
        flowing = [result for result in results if result.requires_grad]
        op = values.emit(kind.name, stack, edges, flags, shape_of(flowing[0]))
        self.attach(kind, op, nodes, flowing[0])
        if len(flowing) == 1:
            values.assign(flowing[0], op)
        else:
            for result in flowing:
                values.assign(
                    result, values.emit(kind.name, stack, [op.id], OpFlag.LINK | OpFlag.GRAD, shape_of(result))
                )
        return [] if len(flowing) == len(results) else [result for result in results if not result.requires_grad]

    def _cut(self, kind: Kind, stack: int, edges: list[int], flags: int, result: Tensor, like: Value | None) -> int:
        """A result without history. Returns its op, or 0 if it owes nothing to a trainable value."""
        if not edges:
            return 0
        flags &= ~(OpFlag.GRAD | OpFlag.FLAT)
        if not result.dtype.is_floating_point and not result.dtype.is_complex:
            flags |= OpFlag.DISCRETE
        if kind.name == "detach" and like and like.flows and (spans := self.stacks.user_spans[stack]):
            flags |= OpFlag.DROPPED * source.is_dropped_detach(spans[-1])
        op = self.values.emit(kind.name, stack, edges, flags, shape_of(result))
        self.attach(kind, op, [], result)
        return self.values.assign(result, op, like).op

    def attach(self, kind: Kind, op: Op, nodes: list[Node], result: Tensor) -> None:
        if op.flags & OpFlag.NO_GRAD:
            op.switch = self.values.context.switch
        if nodes:
            self.values.tag(op, nodes)
            is_checked = len(self.extremes) < kind.most_checks and self.schedule.may_read(result)
            if is_checked and (found := probes.extremes(result)):
                self.extremes.append((op.id, found))

    def returned(self, kind: Kind, foreign: object, read: Read, results: list[Tensor], stack: int) -> list[int]:
        """An edge for values that left torch and come back in this call."""
        if foreign is None and not self.numbers.escapes:
            return []
        escapes = self._share_with_array(foreign, results[0], stack) if is_array(foreign) else []
        if not escapes and foreign is not None:
            escapes = self.numbers.behind(foreign, stack, kind.adds)
        if not escapes and not all(read):
            escapes = self.numbers.behind_unseen_tensor(stack)
        if escapes and kind.adds:
            self.schedule.look_longer()
        return [-self.values.emit("number", stack, [-each for each in escapes], OpFlag.LINK).id] if escapes else []

    def _share_with_array(self, array: Any, result: Tensor, stack: int) -> list[int]:
        """Returns the op that made the array, if it is still a tensor's own memory."""
        storage = storage_of(result)
        if storage is not None and not storage.resizable():  # borrowed from numpy, not copied
            shared = self.memories.at(storage)
            shared.shared_at = shared.shared_at or stack
        while is_array(array):
            array = array.base
        memory = self.memories.find(array) if isinstance(array, Tensor) else None
        return [memory.exported] if memory and memory.exported >= self.values.log.floor else []

    def _escape(self, kind: Kind, stack: int, tensor: Tensor, value: Value | None, result: object) -> None:
        op = value and self.values.emit(kind.name, stack, [-value.op], OpFlag.ESCAPE, shape_of(tensor))
        if op and kind.name != "__bool__":
            self.numbers.escape(op.id, stack, result)
        if kind.aliases and (memory := self.memories.of(tensor)):
            memory.exported, memory.shared_at = op.id if op else 0, memory.shared_at or stack
            self.memories.expose(memory, 0, may_read=True)
            self._take_alias(result, tensor, stack, "numpy", value)

    def _take_alias(self, result: object, tensor: Tensor, stack: int, how: str, value: Value | None) -> None:
        self.aliases.take(result, tensor, stack, how, value.leaf if value else None, bool(value and value.of_gradient))
