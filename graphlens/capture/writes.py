"""Records a call that writes to tensors in place."""

from types import FrameType

from torch import Tensor

from graphlens.capture import internals, ops
from graphlens.capture.crashes import Crashes
from graphlens.capture.internals import Node
from graphlens.capture.numbers import foreign_operand
from graphlens.capture.operations import Operations, edges_from, new_nodes
from graphlens.capture.ops import Kind
from graphlens.capture.saved import shape_of, storage_of, tensors_in
from graphlens.capture.shims import Args, Kwargs, Observation
from graphlens.capture.values import Value
from graphlens.trace.records import Op, OpFlag


def _share_out(nodes: list[Node], targets: list[Tensor], is_zipped: bool) -> list[list[Node]]:
    """A foreach op may make one node for each target. Otherwise they all go to the first."""
    if is_zipped and len(nodes) == len(targets) and {target.grad_fn for target in targets} == set(nodes):
        return [[target.grad_fn] for target in targets]
    return [nodes, *([] for _ in targets[1:])]


class Writes:
    def __init__(self, operations: Operations, crashes: Crashes) -> None:
        self.operations, self.crashes = operations, crashes
        self.values, self.memories, self.aliases = operations.values, operations.memories, operations.aliases

    def observe(self, kind: Kind, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        operations, values = self.operations, self.values
        written = kwargs.get("out")
        targets = tensors_in((args or [*kwargs.values()])[:1] if written is None else written)
        inputs = ops.inputs_of(kind, args, kwargs)
        foreign = foreign_operand(kind, args, caller) if operations.numbers.escapes else None
        involved = inputs + targets
        if not targets or not (
            foreign is not None or any(map(values.is_tracked, involved)) or any(map(self.memories.find, involved))
        ):
            return
        stack = operations.stacks.of(caller, values.context.anchor)
        read = [values.read(tensor, stack) for tensor in inputs]
        before = [values.read(target, stack) for target in targets]
        for target in targets:
            self.prepare(target, stack)
        first_node = internals.next_sequence_number()
        _, error = yield
        if error:
            self.crashes.in_operation(error, stack, involved)
            return
        self.aliases.use(kind.name, involved if kind.replaces else inputs, [], stack, writes=True)
        returned = operations.returned(kind, foreign, read, targets, stack)
        nodes = new_nodes(targets, first_node)
        flags = ops.flags_of(kind, args, kwargs, targets[0], bool(nodes))
        is_zipped = kind.name.startswith("_foreach") and len(read) % len(targets) == 0
        shares = _share_out(nodes, targets, is_zipped)
        for position, (target, earlier, share) in enumerate(zip(targets, before, shares)):
            edges = edges_from(read[position :: len(targets)] if is_zipped else read, bool(nodes)) + returned
            op = self._emit(kind, stack, edges, flags, target, earlier)
            operations.attach(kind, op, share, target)
            if memory := self.memories.of(target):
                self.memories.note_write(memory, op.id if edges else 0, stack)
                if kind.name != "__setitem__" or op.leaf:
                    self.aliases.overwrite(target, memory, inputs if kind.name == "copy_" else [])

    def prepare(self, target: Tensor, stack: int) -> None:
        if memory := self.memories.find(target):
            self.memories.expose(memory, stack, self.operations.schedule.may_read(target))

    def _emit(self, kind: Kind, stack: int, edges: list[int], flags: int, target: Tensor, earlier: Value | None) -> Op:
        flags |= OpFlag.WRITE | OpFlag.CLEAR * bool(kind.replaces or flags & OpFlag.TIMES_ZERO)
        flags |= OpFlag.GRADIENT * bool(earlier and earlier.of_gradient)
        leaf = (earlier and earlier.leaf) or self.values.leaves.storages.get(storage_of(target))
        op = self.values.emit(kind.name, stack, edges, flags, shape_of(target), leaf.record.id if leaf else 0)
        if flags & OpFlag.GRAD:
            self.values.assign(target, op)
        elif not target.requires_grad and (edges or earlier):
            self.values.assign(target, op, earlier)
        return op
