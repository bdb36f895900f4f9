"""Gives each tensor that comes from something trainable the id of the op that made its value."""

import threading
from typing import Any

from msgspec import Struct
from torch import Tensor, is_grad_enabled, nn

from graphlens.capture import internals, source
from graphlens.capture.internals import AccumulateGrad, Node
from graphlens.capture.leaves import KnownLeaf, Leaves
from graphlens.capture.lifetimes import Lifetimes, Tag
from graphlens.capture.log import Log
from graphlens.capture.memory import Memories
from graphlens.capture.saved import held_by, is_parameter_storage, shape_of, storage_of
from graphlens.capture.stacks import ROOT, Anchor, Stacks
from graphlens.capture.tables import SideTable
from graphlens.trace.records import Op, OpFlag

MOST_UNTRACED_NODES = 20_000
MANY_ARGUMENTS = 8
"""A list of another length is no news."""
BOOKKEEPING = OpFlag.LINK | OpFlag.LEAF | OpFlag.EARLIER
UNCHECKED_SLOTS = ("running_mean", "running_var")


class Value(Struct, gc=False):
    op: int
    flows: bool
    """Whether gradient can flow into it."""
    requires_grad: bool
    """What the tensor said at the time. A view made under no_grad says yes, although none flows."""
    leaf: KnownLeaf | None = None
    """The leaf whose values, or whose gradient, the tensor is a handle on."""
    of_gradient: bool = False


class Context(threading.local):
    """Where a thread is."""

    call = 0
    depth = 0
    """The calls of modules that are being observed."""
    module: nn.Module | None = None
    module_id = 0
    anchor: Anchor = ROOT
    switch = 0
    function_inputs: list[Tensor] | None = None
    """Inside a custom Function's forward: the tracked tensors that it has used."""


class Values:
    def __init__(self, log: Log, leaves: Leaves, memories: Memories, lifetimes: Lifetimes, stacks: Stacks) -> None:
        self.log = log
        self.stacks, self.gists = stacks, stacks.gists
        self.leaves = leaves
        self.memories = memories
        self.lifetimes = lifetimes
        self.table = SideTable[Value]()
        self.context = Context()
        self.first_node = 0
        """The sequence number at which this window opened."""

    def restart(self) -> None:
        self.table.clear()
        self.context.switch = 0 if is_grad_enabled() else self.presumed_switch()
        self.first_node = internals.next_sequence_number()

    def presumed_switch(self) -> int:
        """For gradients that were turned off while tracing was, too. If only one statement leaves them so, it did."""
        switches = [span for file in self.stacks.user_files for span in source.bare_switches(file)]
        return self.stacks.of_span(switches[0], source.function_at(switches[0])) if len(switches) == 1 else 0

    def emit(self, name: str, stack: int, args: Any, flags: int, shape: tuple[int, ...] = (), leaf: int = 0) -> Op:
        log = self.log
        op = Op(log.at, name, stack, tuple(args), flags, shape, self.context.call, leaf=leaf)
        log.at += 1
        log.schedule.ops += 1
        log.add(
            op, None if flags & BOOKKEEPING else (name, self.gists[stack], flags, min(len(op.args), MANY_ARGUMENTS))
        )
        return op

    def assign(self, tensor: Tensor, op: Op, like: Value | None = None) -> Value:
        value = Value(op.id, bool(op.flags & OpFlag.GRAD), tensor.requires_grad)
        if like:
            value.leaf, value.of_gradient = like.leaf, like.of_gradient
        return self.table.set(tensor, value)

    def is_tracked(self, tensor: Tensor) -> bool:
        if tensor.requires_grad or self.table.get(tensor):
            return True
        memory = self.memories.find(tensor)
        return memory is not None and memory.write >= self.log.floor

    def read(self, tensor: Tensor, stack: int) -> Value | None:
        """None for a tensor that owes nothing to a trainable one."""
        value = self.table.get(tensor)
        if tensor.requires_grad and not (value and value.requires_grad):
            value = self._meet(tensor, stack, value)
        elif value and value.requires_grad and not tensor.requires_grad:
            self.table.pop(tensor)  # frozen since, so it is a constant now, whatever was last written to it
            if value.leaf and (memory := self.memories.find(tensor)):
                memory.write = 0
            value = None
        if self.memories.latest_write < (value.op + 1 if value else self.log.floor):
            return value
        memory = self.memories.find(tensor)
        if memory is None or memory.write < self.log.floor or (value and value.op >= memory.write):
            return value
        if value and value.flows and value.leaf:
            return self.leaf(tensor, stack, memory.write)
        flows = bool(value and value.flows)
        write = memory.write if flows and self.lifetimes.ops.get(memory.write) else -memory.write
        own = [value.op if flows else -value.op] if value else []
        merged = self.emit("written", stack, [*own, write], OpFlag.LINK | flows, shape_of(tensor))
        return self.assign(tensor, merged, value)

    def leaf(self, tensor: Tensor, stack: int, origin: int = 0) -> Value:
        known = self.leaves.of(tensor, stack, self.context.module)
        flags = OpFlag.LEAF | OpFlag.GRAD
        op = self.emit("leaf", stack, [-origin] if origin else [], flags, shape_of(tensor), known.record.id)
        return self.table.set(tensor, Value(op.id, True, True, known))

    def _meet(self, tensor: Tensor, stack: int, earlier: Value | None) -> Value | None:
        """A tensor that requires a gradient, and that no traced op made so."""
        base = internals.view_base(tensor)
        if base is not None and base.requires_grad:  # asking a view for its node may build one, or raise
            origin = self.read(base, stack)
            link = self.emit("view", stack, [origin.op] if origin else [], OpFlag.LINK | OpFlag.GRAD)
            return self.assign(tensor, link)
        if tensor.grad_fn is None:
            return self.leaf(tensor, stack, earlier.op if earlier else 0)
        is_earlier = internals.sequence_number(tensor.grad_fn) < self.first_node
        return self.adopt(tensor, type(tensor.grad_fn).__name__, stack, OpFlag.OPAQUE | OpFlag.EARLIER * is_earlier)

    def adopt(self, tensor: Tensor, name: str, stack: int, flags: int, leaf: int = 0) -> Value:
        """Makes one op of the nodes behind a tensor that no traced op made, such as a compiled region's."""
        args: dict[int, None] = {}
        nodes, seen = [], {tensor.grad_fn, None}
        pending: list[Node] = [tensor.grad_fn]
        for node in pending:
            tag = self.lifetimes.tag_of(node)
            if type(node) is AccumulateGrad:
                value = self.read(node.variable, stack)
                args.update({value.op: None} if value else {})
            elif tag and tag.op >= self.log.floor:
                args[tag.op] = None
            elif len(seen) < MOST_UNTRACED_NODES:
                if not tag:
                    nodes.append(node)
                for child, _ in node.next_functions:
                    if child not in seen:
                        seen.add(child)
                        pending.append(child)
        op = self.emit(name, stack, args, flags | OpFlag.GRAD, shape_of(tensor), leaf)
        if nodes and not flags & OpFlag.EARLIER:
            self.tag(op, nodes)
        return self.assign(tensor, op)

    def tag(self, op: Op, nodes: list[Node]) -> None:
        """Ties nodes to the op that made them, and notes what they saved."""
        tag = Tag(op.id, op.name, op.stack, self.context.module_id, op.shape)
        self.lifetimes.tag(nodes, tag)
        sizes: dict[int, int] = {}
        for node in nodes:
            for held in held_by(node):
                tensor = held.tensor
                storage = None if tensor is None else storage_of(tensor)
                if tensor is None or storage is None:
                    continue
                memory = self.memories.at(storage)
                if not is_parameter_storage(storage, tensor, self.leaves.storages.entries):
                    sizes[memory.id] = storage.nbytes()
                is_checked = not held.packed and held.slot not in UNCHECKED_SLOTS
                if is_checked and (saver := self.memories.save(op.id, tensor, memory)):
                    tag.savers.append(saver)
        op.nodes, op.saved = len(nodes), tuple(sizes.items())
