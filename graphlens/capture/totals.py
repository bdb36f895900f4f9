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
        self.sizes: list[object] = []
        """Of each storage at the last reading, after the series."""
        self.is_settled = False
        """Whether the reading before that found the same."""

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
        sizes: list[object] = [series]
        devices: dict[torch.device, int] = {}
        for storage, tensor in storages.items():
            size = storage_size(storage)
            sizes.append((size, device := storage.device) if by_device else size)
            if id(storage) in parameters or (
                (type(tensor) is not Tensor or view_base(tensor) is not None)  # this spares most of the calls
                and is_parameter_storage(storage, tensor, ())
            ):
                shared += size
            else:
                saved += size
                if by_device:
                    devices[device] = devices.get(device, 0) + size
        totals = saved, shared, hidden, {str(device): size for device, size in devices.items()} if devices else None
        if series:
            self.is_settled = sizes == self.sizes and plain is not None and not self.irregular
            self.last, self.sizes = totals, sizes
        return totals

    def recall(self, nodes: list[Node], series: int, by_device: bool) -> Totals | None:
        """The last totals, if a fresh graph of the same series holds storages of the very same sizes."""
        if not self.is_settled:
            return None
        storages: Storages = {}
        sizes: list[object] = [series]
        try:
            for position, name in self.distinct:
                raw = getattr(nodes[position], name)
                for each in raw if type(raw) is tuple else (raw,):
                    if (tensor := each.data) is not None and (storage := untyped_storage(tensor)) not in storages:
                        storages[storage] = tensor
                        sizes.append((storage_size(storage), storage.device) if by_device else storage_size(storage))
        except (RuntimeError, NotImplementedError, TypeError):  # not all are ordinary tensors
            return None
        return self.last if sizes == self.sizes else None

    def _plain_storages(self, nodes: list[Node], is_fresh: bool) -> Storages | None:
        """None unless all that the slots hold is ordinary tensors."""
        distinct = self.distinct if is_fresh else []
        is_shortened = 0 < len(distinct) < len(self.slots)
        storages: Storages = {}
        found: list[tuple[Slot, Tensor]] | None = [] if is_fresh and self.last and not distinct else None
        try:
            for slot in distinct or self.slots:
                raw = getattr(nodes[slot[0]], slot[1])
                for each in raw if type(raw) is tuple else (raw,):
                    tensor = each.data
                    # A hook may have made copies, for which one slot cannot stand.
                    if type(tensor) in PLAIN and not (is_shortened and each.unpack_hook):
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
