"""The leaves and modules that a process has, under the ids and names that the trace gives them."""

import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor, UntypedStorage, nn

from graphlens.capture import internals
from graphlens.capture.saved import is_parameter, shape_of, storages_of
from graphlens.capture.stacks import storable
from graphlens.capture.tables import SideTable
from graphlens.trace.records import Leaf, LeafSet, Module
from graphlens.trace.writer import Writer

MOST_CACHED_SETS = 4096


class GradientMark(NamedTuple):
    storage: weakref.ref[UntypedStorage]
    version: int


@dataclass(slots=True)
class Trainer:
    """What is kept about an optimizer."""

    id: int
    updates: int = 0
    stack: int = 0
    """Of its last update."""
    after: int = 0
    """The step before that."""
    iteration: int = 0
    """Of its last update, or of its making."""
    far_wait: int = 0
    """The iterations between the last two of its updates that were far apart."""
    rates: tuple[float, ...] = ()
    first_gradient: float = 0
    """The largest value in the first gradients that were read."""


@dataclass(slots=True, eq=False)
class KnownLeaf:
    record: Leaf
    trainers: list[Trainer] = field(default_factory=list)
    version: int = 0
    steps: int = 0
    """How many traced steps have reached it."""
    reached_at: int = 0
    """Where the last of them is on the tape."""
    gradient: GradientMark | None = None
    """At the end of the last window in the trace."""
    gradient_size: float | None = None
    """At its last traced update, if it was read."""
    named: bool = False
    """Whether the name comes from one of the user's variables."""


@dataclass(slots=True)
class KnownModule:
    record: Module
    has_parameters: bool
    named: bool = False


class Leaves:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.table = SideTable[KnownLeaf]()
        self.modules = SideTable[KnownModule]()
        self.storages = SideTable[KnownLeaf]()
        """Of parameters, whose bytes are counted apart."""
        self.slots: dict[tuple[int, str], KnownLeaf] = {}
        """Sharded parameters, by module and attribute."""
        self.sets: dict[tuple[int, ...], int] = {}
        self.leaf_count = self.module_count = self.set_count = 0

    def of(self, tensor: Tensor, stack: int = 0, user: nn.Module | None = None) -> KnownLeaf:
        """`user` is the module that is running, which may own the tensor."""
        leaf = self.table.get(tensor)
        if leaf is None:
            self.leaf_count += 1
            shape = shape_of(tensor)
            leaf = self.table.set(tensor, KnownLeaf(Leaf(self.leaf_count, "", shape, is_parameter(tensor), 0, stack)))
            self.writer.add(leaf.record)
        elif leaf.record.shape == (0,) != shape_of(tensor):  # a lazy parameter has been filled in
            leaf.record.shape = shape_of(tensor)
            self.writer.add(leaf.record)
        if user is not None and not leaf.record.name:
            leaf = self._as_attribute(tensor, leaf, user)
        if leaf.record.parameter or leaf.trainers:
            self.note_storage(tensor, leaf)
        return leaf

    def _as_attribute(self, tensor: Tensor, leaf: KnownLeaf, user: nn.Module) -> KnownLeaf:
        key = next((key for key, own in internals.own_parameters(user).items() if own is tensor), None)
        if key is None:
            return leaf
        owner = self.module(user).record
        if sharded := self.slots.get((owner.id, key)):  # FSDP computes with a gathered stand-in
            return self.table.set(tensor, sharded)
        self.rename(leaf, f"{owner.name}.{key}", owner.id)
        return leaf

    def note_storage(self, tensor: Tensor, leaf: KnownLeaf) -> None:
        for storage in storages_of(tensor):
            if self.storages.get(storage) is None:
                self.storages.set(storage, leaf)

    def rename(self, leaf: KnownLeaf, name: str, module: int) -> None:
        if (leaf.record.name, leaf.record.module) != (name, module):
            leaf.record.name, leaf.record.module = storable(name), module
            self.writer.add(leaf.record)

    def module(self, module: nn.Module, name: str = "") -> KnownModule:
        """A module that is given no name goes by its class."""
        known = self.modules.get(module)
        if known is None:
            self.module_count += 1
            record = Module(self.module_count, "", type(module).__name__)
            known = self.modules.set(module, KnownModule(record, has_parameters(module)))
            name = name or record.kind
        if name and name != known.record.name:
            known.record.name = storable(name)
            self.writer.add(known.record)
        return known

    def set_of(self, leaves: Iterable[int]) -> int:
        key = tuple(sorted(leaves))
        if key and key not in self.sets:
            if len(self.sets) > MOST_CACHED_SETS:
                self.sets.clear()
            self.sets[key] = self.set_count = self.set_count + 1
            self.writer.add(LeafSet(self.set_count, key))
        return self.sets.get(key, 0)


def has_parameters(module: nn.Module) -> bool:
    modules, seen = [module], {id(None), id(module)}  # a child may have its parent for an attribute
    for each in modules:
        if internals.own_parameters(each):
            return True
        fresh = {id(child): child for child in internals.children(each).values() if id(child) not in seen}
        seen.update(fresh)
        modules += fresh.values()  # type: ignore[arg-type]
    return False
