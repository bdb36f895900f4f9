"""Adds up a graph's saved bytes, fast enough to do at every step."""

from collections.abc import Container
from typing import Any

import torch
from torch import Tensor, UntypedStorage

from graphlens.capture.internals import Node, storage_size, untyped_storage, view_base
from graphlens.capture.saved import PLAIN, held_by, is_parameter_storage, slots_of, storages_of

Storages = dict[UntypedStorage, Any]
"""Each with one of the tensors that use it."""
Slot = tuple[int, str]
"""A node's position, and the name of one of its attributes."""
Totals = tuple[int, int, bool, dict[str, int] | None]
"""The saved bytes, those of parameters, whether any are hidden, and the saved bytes by device."""


class SavedReader:
    """For all the graphs of one structure. Reading a slot is the dearest part of a step, so it learns to read less."""

    def __init__(self, nodes: list[Node]) -> None:
        self.slots: list[Slot] = []
        self.irregular: list[int] = []
        """The nodes that have to be looked at one by one."""
        attributes: dict[type, tuple[str, ...] | None] = {}
        for position, node in enumerate(nodes):
            if (kind := type(node)) not in attributes:
                attributes[kind] = slots_of(node).attributes
            if (names := attributes[kind]) is None:
                self.irregular.append(position)
            else:
                for name in names:
                    self.slots.append((position, name))
        self.distinct: list[Slot] = []
        self.last: Totals | None = None
        self.outline: list[object] | None = None
        """Of the last reading, if that gave the same totals as the one before."""

    def recall(self, nodes: list[Node], series: int, by_device: bool) -> Totals | None:
        """The last totals, if a fresh graph of the same series holds storages of the very same sizes."""
        if self.outline is None:
            return None
        storages: Storages = {}
        try:
            for position, name in self.distinct:
                raw = getattr(nodes[position], name)
                for each in raw if type(raw) is tuple else (raw,):
                    if (tensor := each.data) is not None:
                        storages[untyped_storage(tensor)] = None
        except (RuntimeError, NotImplementedError, TypeError):
            return None
        return self.last if _outline(storages, series, by_device) == self.outline else None

    def totals(self, nodes: list[Node], parameters: Container[int], by_device: bool = False, series: int = 0) -> Totals:
        """`parameters` has the ids of parameters' storages. `series` is given if no earlier pass has freed anything."""
        plain = self._plain_storages(nodes, is_fresh=bool(series))
        storages, hidden = plain or {}, False
        for position in range(len(nodes)) if plain is None else self.irregular:
            for held in held_by(nodes[position]):
                found = [] if held.tensor is None else storages_of(held.tensor)
                hidden = hidden or not found
                storages.update(dict.fromkeys(found, held.tensor))
        saved = shared = 0
        devices: dict[torch.device, int] = {}
        for storage, tensor in storages.items():
            size = storage_size(storage)
            if id(storage) in parameters or (
                (type(tensor) is not Tensor or view_base(tensor) is not None)  # this spares most of the calls
                and is_parameter_storage(storage, tensor, ())
            ):
                shared += size
            else:
                saved += size
                if by_device:
                    devices[storage.device] = devices.get(storage.device, 0) + size
        totals = saved, shared, hidden, {str(device): size for device, size in devices.items()} if devices else None
        if series:
            is_settled = totals == self.last and plain is not None and not self.irregular
            self.last, self.outline = totals, _outline(storages, series, by_device) if is_settled else None
        return totals

    def _plain_storages(self, nodes: list[Node], is_fresh: bool) -> Storages | None:
        """None unless all that the slots hold is ordinary tensors."""
        distinct = self.distinct if is_fresh else []
        storages: Storages = {}
        found: list[tuple[Slot, Tensor]] | None = [] if is_fresh and self.last and not distinct else None
        try:
            for slot in distinct or self.slots:
                raw = getattr(nodes[slot[0]], slot[1])
                for each in raw if type(raw) is tuple else (raw,):
                    tensor = each.data
                    # A hook may have made copies, for which one slot cannot stand.
                    if type(tensor) in PLAIN and not (distinct and each.unpack_hook):
                        storages[untyped_storage(tensor)] = tensor
                        if found is not None:
                            found.append((slot, tensor))
                    elif tensor is not None or each.unpack_hook:
                        return None
        except (RuntimeError, NotImplementedError):  # freed, sparse, or wrapped by torch.func
            return None
        if found is not None:  # the structure has come a second time
            repeats = _repeats(found)
            self.distinct = [slot for slot in self.slots if slot not in repeats]
        return storages


def _outline(storages: Storages, series: int, by_device: bool) -> list[object]:
    outline: list[object] = [series]
    for storage in storages:
        outline.append((storage_size(storage), storage.device) if by_device else storage_size(storage))
    return outline


def _repeats(found: list[tuple[Slot, Tensor]]) -> set[Slot]:
    """Between tensors that are part of the graph, who shares a storage with whom follows from its structure.

    So one slot can stand for all that share one. Nothing of the kind holds for data from outside.
    """
    repeats, seen = {slot for slot, _ in found}, set()
    for slot, tensor in found:
        storage = untyped_storage(tensor) if tensor.requires_grad or "result" in slot[1] else None
        if storage is None or storage not in seen:
            repeats.discard(slot)
            seen.add(storage)
    return repeats
