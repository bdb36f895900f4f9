"""Side tables: facts about objects, kept without touching them or keeping them alive."""

import weakref
from types import MethodType
from typing import Any


class SideTable[V]:
    """Keyed by identity, since tensors overload `==`.

    Entries leave through a callback that is all C. Python code run from a destructor would swallow a
    KeyboardInterrupt that arrived during it.
    """

    def __init__(self) -> None:
        self.entries: dict[int, tuple[V, weakref.ref[object]]] = {}
        self.remove = self.entries.pop

    def get(self, key: object) -> V | None:
        entry = self.entries.get(id(key))
        return entry and entry[0]

    def set(self, key: object, value: V) -> V:
        identity = id(key)
        self.entries[identity] = value, weakref.ref(key, MethodType(self.remove, identity))  # a lighter `partial`
        return value

    def pop(self, key: object) -> V | None:
        entry = self.entries.pop(id(key), None)
        return entry and entry[0]

    def values(self) -> list[V]:
        return [value for value, _ in self.entries.copy().values()]

    def items(self) -> list[tuple[Any, V]]:
        return [(key, value) for value, reference in self.entries.copy().values() if (key := reference()) is not None]

    def clear(self) -> None:
        self.entries.clear()
