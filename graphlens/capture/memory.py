"""Storages: which ops saved them, who writes to them, and whether a saved tensor has changed."""

import weakref

import torch
from msgspec import Struct, field
from torch import Tensor, UntypedStorage

from graphlens.capture import probes
from graphlens.capture.lifetimes import Lifetimes
from graphlens.capture.saved import PLAIN, storage_of
from graphlens.capture.tables import SideTable

Layout = tuple[torch.dtype, int, tuple[int, ...], tuple[int, ...]]
"""The dtype, offset, shape and stride of a tensor."""


class Memory(Struct, eq=False):
    id: int
    storage: weakref.ref[UntypedStorage]
    savers: list[Saver] = field(default_factory=list)
    room: int = 256
    """For savers, before the spent ones are cleared out."""
    write: int = 0
    """The last op that wrote a tracked value to it."""
    write_stack: int = 0
    overwrites: dict[tuple[int, int], int] = field(default_factory=dict)
    """By offset and size, since several tensors may share a flat buffer."""
    exported: int = 0
    """The op that handed it to numpy."""
    shared_at: int = 0
    """The stack that first shared it with numpy, in either direction."""


class Saver(Struct, eq=False):
    """One tensor that one op saved."""

    op: int
    memory: Memory
    layout: Layout
    tensor_id: int
    spent: bool = False
    """A backward pass has freed it."""
    checksum: str | None = None
    written: int = 0
    """The stack of the first write since."""
    replaced: bool = False

    def current_checksum(self) -> str | None:
        storage, (dtype, offset, shape, stride) = self.memory.storage(), self.layout
        extent = offset + 1 + sum((size - 1) * step for size, step in zip(shape, stride))
        if storage is None or storage.nbytes() < extent * dtype.itemsize:
            return None
        with probes.Quietly():
            view = torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, shape, stride)
        return probes.checksum(view)


class Memories:
    def __init__(self, lifetimes: Lifetimes) -> None:
        self.lifetimes = lifetimes
        self.table = SideTable[Memory]()
        self.count = 0
        self.latest_write = 0

    def find(self, tensor: Tensor) -> Memory | None:
        return self.table.get(storage_of(tensor))

    def of(self, tensor: Tensor) -> Memory | None:
        storage = storage_of(tensor)
        return None if storage is None else self.at(storage)

    def at(self, storage: UntypedStorage) -> Memory:
        memory = self.table.get(storage)
        if memory is None:
            self.count += 1
            memory = self.table.set(storage, Memory(self.count, weakref.ref(storage)))
        return memory

    def note_write(self, memory: Memory, op: int, stack: int) -> None:
        memory.write, memory.write_stack = op, stack
        self.latest_write = op or self.latest_write

    def save(self, op: int, tensor: Tensor, memory: Memory) -> Saver | None:
        if type(tensor) not in PLAIN or tensor.layout is not torch.strided or tensor.is_nested:
            return None
        layout = (tensor.dtype, int(tensor.storage_offset()), tensor.shape, tensor.stride())
        saver = Saver(op, memory, layout, id(tensor))
        if memory.shared_at:
            saver.checksum = saver.current_checksum()
        if len(memory.savers) >= memory.room:
            memory.room = max(memory.room, 2 * len(self.pending(memory)))
        memory.savers.append(saver)
        return saver

    def pending(self, memory: Memory) -> list[Saver]:
        """The savers whose backward may yet run."""
        alive = self.lifetimes.ops.get
        memory.savers = [saver for saver in memory.savers if not saver.spent and alive(saver.op)]
        return memory.savers

    def expose(self, memory: Memory, write: int, may_read: bool) -> None:
        """Notes what was saved from a storage that is about to be written at `write`, or shared if that is 0."""
        checksums: dict[Layout, str | None] = {}
        for saver in self.pending(memory) if memory.savers else ():
            saver.written = saver.written or write
            if saver.checksum is None and may_read:
                if saver.layout not in checksums:
                    checksums[saver.layout] = saver.current_checksum()
                saver.checksum = checksums[saver.layout]

    def replace_data(self, tensor: Tensor, data: Tensor, stack: int, may_read: bool) -> None:
        """`tensor.data = data` changes what the nodes that saved this very tensor will see."""
        memory = self.find(tensor)
        savers = [saver for saver in self.pending(memory) if saver.tensor_id == id(tensor)] if memory else []
        if savers and may_read and tensor.shape == data.shape and probes.checksum(tensor) != probes.checksum(data):
            for saver in savers:
                saver.written, saver.replaced = saver.written or stack, True
