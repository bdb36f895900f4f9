"""Aliases that are kept as if they were copies, and what becomes of them once the original is overwritten."""

import weakref
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from graphlens.capture.leaves import KnownLeaf
from graphlens.capture.log import Log
from graphlens.capture.memory import Memories, Memory
from graphlens.capture.tables import SideTable
from graphlens.trace.records import StaleAlias

LONGEST_DERIVATION = 3
SMALLEST_PILE = 3
SQUARING = frozenset(("mul", "mul_", "addcmul", "addcmul_", "dot", "matmul"))


@dataclass(slots=True, weakref_slot=True, eq=False)
class Alias:
    stack: int
    how: str
    memory: Memory
    region: tuple[int, int]
    leaf: KnownLeaf | None
    of_gradient: bool
    age: int = 0
    """The count of overwrites when it was taken."""
    read_at: set[int] = field(default_factory=set)
    """The ages at which it was read. Several mark a view that is meant to be live."""
    references: int = 0
    kept: Alias | None = None
    """For a gradient: an earlier read of the same object that someone still holds."""


class Derived(NamedTuple):
    alias: Alias
    depth: int


def region(tensor: Tensor) -> tuple[int, int]:
    is_plain = tensor.layout is torch.strided and not tensor.is_nested
    return (int(tensor.storage_offset()), tensor.numel()) if is_plain else (0, 0)


class Aliases:
    def __init__(self, memories: Memories, log: Log) -> None:
        self.memories = memories
        self.log = log
        self.table = SideTable[Alias]()
        self.arrays = SideTable[Alias]()
        self.derived = SideTable[Derived]()
        self.last_taken: dict[tuple[int, int], Callable[[], Alias | None]] = {}
        self.since_update: dict[int, Callable[[], Alias | None]] = {}
        """The last alias of a parameter that each stack has taken."""

    def age(self, alias: Alias) -> int:
        count = alias.memory.overwrites.get(alias.region, 0)
        if alias.of_gradient:
            return count + self.log.schedule.step
        return count + sum(trainer.updates for trainer in alias.leaf.trainers) if alias.leaf else count

    def is_followed(self, tensor: Tensor) -> bool:
        return id(tensor) in self.table.entries or id(tensor) in self.derived.entries

    def has_parameter_aliases(self) -> bool:
        return any(alias.leaf and not alias.of_gradient for alias in self.table.values())

    def note_survivors(self) -> None:
        """A sample ends with an update, and so would not see what is then done with an alias from before it."""
        for stack, alias in self.since_update.items():
            if alias():
                self.log.note_and_look_longer("kept", stack)
        self.since_update.clear()

    def is_stale(self, alias: Alias) -> bool:
        return self.age(alias) > alias.age

    def make(self, tensor: Tensor, stack: int, how: str, leaf: KnownLeaf | None, of_gradient: bool) -> Alias | None:
        memory = self.memories.of(tensor)
        if memory is None:
            return None
        alias = Alias(stack, how, memory, region(tensor), leaf, of_gradient)
        alias.age = self.age(alias)
        return alias

    def take(
        self, result: object, source: Tensor, stack: int, how: str, leaf: KnownLeaf | None, of_gradient: bool
    ) -> None:
        """An alias of an alias is as old as the first. A gradient counts as taken anew."""
        earlier = self.table.get(source)
        inherits = earlier and (earlier.how != "grad" or self.is_stale(earlier))
        alias = earlier if inherits else self.make(source, stack, how, leaf, of_gradient)
        if alias:
            last = self.last_taken.get((stack, alias.memory.id), lambda: None)()
            if last and last.age < alias.age:  # perhaps the start of a pile
                self.log.schedule.look_longer()
            if alias.leaf:
                self.last_taken[stack, alias.memory.id] = weakref.ref(alias)
                if not alias.of_gradient:
                    self.since_update[stack] = weakref.ref(alias)
            (self.table if isinstance(result, Tensor) else self.arrays).set(result, alias)

    def take_gradient(self, gradient: Tensor, stack: int, leaf: KnownLeaf, references: int) -> None:
        """`.grad` is the same object each time, so only its reference count shows that someone kept it."""
        earlier = self.table.get(gradient)
        if alias := self.make(gradient, stack, "grad", leaf, True):
            alias.references = min(references, earlier.references or references) if earlier else references
            if earlier and references > alias.references:
                alias.kept = earlier.kept or earlier
            self.table.set(gradient, alias)

    def overwrite(self, target: Tensor, memory: Memory, sources: list[Tensor]) -> None:
        if len(sources) == 1 and self.memories.find(sources[0]) is memory:
            return  # copied onto itself
        own = self.table.get(target)
        was_fresh = own is not None and not self.is_stale(own)
        written = region(target)
        memory.overwrites[written] = memory.overwrites.get(written, 0) + 1
        if own and was_fresh:
            own.age = self.age(own)

    def use(self, name: str, tensors: list[Tensor], results: list[Tensor], stack: int, writes: bool) -> None:
        for position, tensor in enumerate(tensors[:64] if self.table.entries or self.derived.entries else ()):
            found = self._stale_origin(tensor, name, tensors)
            if found is None:
                continue
            alias, depth = found
            others = tensors[:position] + tensors[position + 1 : 64]
            on_purpose = depth > 0 and len(alias.read_at) > 1
            if not on_purpose and any(self._meets(alias, tensor, other) for other in others):
                self._report(alias, used=stack)
                alias.read_at.clear()
            elif depth < LONGEST_DERIVATION and not writes:
                for result in results:
                    self.derived.set(result, Derived(alias, depth + 1))

    def _stale_origin(self, tensor: Tensor, name: str, tensors: list[Tensor]) -> Derived | None:
        alias = self.table.get(tensor)
        if alias is None:
            return self.derived.get(tensor)
        if alias.kept and name not in SQUARING and sum(other is tensor for other in tensors) > 1:
            alias = alias.kept
        if not self.is_stale(alias):
            return None
        if len(alias.read_at) < 2:
            alias.read_at.add(self.age(alias))
        return Derived(alias, 0)

    def _meets(self, alias: Alias, tensor: Tensor, other: Tensor) -> bool:
        if other is tensor:
            return alias is not self.table.get(tensor) and alias.how == "grad"
        is_same_alias = self.table.get(other) is alias
        return not is_same_alias and self.memories.find(other) is alias.memory and region(other) == alias.region

    def report_piles(self, tensors_too: bool) -> None:
        """Reads of arrays cannot be seen, nor those of tensors while tracing is off."""
        self.last_taken.clear()
        piles: dict[tuple[int, int, tuple[int, int]], dict[int, Alias]] = defaultdict(dict)
        for alias in self.arrays.values() + (self.table.values() if tensors_too else []):
            piles[alias.stack, alias.memory.id, alias.region][alias.age] = alias
        for pile in piles.values():
            if len(pile) >= SMALLEST_PILE:
                self._report(pile[min(pile)], pile=len(pile))

    def _report(self, alias: Alias, used: int = 0, pile: int = 0) -> None:
        trainers = alias.leaf.trainers if alias.leaf and not alias.of_gradient else []
        overwritten = next((trainer.stack for trainer in trainers if trainer.updates), alias.memory.write_stack)
        leaf = alias.leaf.record.id if alias.leaf else 0
        self.log.add(StaleAlias(alias.stack, alias.how, leaf, overwritten, used, pile), ("alias", alias.stack))
