"""Adds up a graph's saved bytes, fast enough to do at every step."""

from collections.abc import Container
from operator import attrgetter
from types import NoneType
from typing import Any

import torch
from torch import Tensor, UntypedStorage

from graphlens.capture.internals import Node, SavedTensor, storage_size, untyped_storage, view_base
from graphlens.capture.saved import PLAIN, Attribute, held_by, is_parameter_storage, slots_of, storages_of
from graphlens.capture.tripwire import tripwire

Storages = dict[UntypedStorage, Any]
"""Each with one of the tensors that use it."""
Slot = tuple[int, Attribute]
"""A node's position, and one of its attributes."""
Totals = tuple[int, int, bool, dict[str, int] | None]
"""The saved bytes, those of parameters, whether any are hidden, and the saved bytes by device."""

ORDINARY_BASES = (NoneType, Tensor)
device_of = attrgetter("device")


class SavedReader:
    """For all the graphs of one structure. Reading a slot is the dearest part of a step, so it learns to read less."""

    def __init__(self, nodes: list[Node]) -> None:
        self.slots: list[Slot] = []
        self.irregular: list[int] = []
        """The nodes that have to be looked at one by one."""
        by_kind: dict[type, tuple[Attribute, ...] | None] = {}
        for position, node in enumerate(nodes):
            if (kind := type(node)) not in by_kind:
                by_kind[kind] = slots_of(node).attributes
            if (attributes := by_kind[kind]) is None:
                self.irregular.append(position)
            else:
                for attribute in attributes:
                    self.slots.append((position, attribute))
        self.distinct: list[Slot] | None = None
        self.sizes: list[object] = []
        """The series of the last fresh graph, the size of each of its storages, and which are parameters'."""
        self.last: Totals | None = None
        """Their totals, which hold for any graph with the same sizes."""

    def totals(
        self,
        nodes: list[Node],
        parameters: Container[int],
        by_device: bool = False,
        series: int = 0,
        all_will_run: bool = False,
    ) -> Totals:
        """`parameters` has the ids of parameters' storages. `series` is given if no earlier pass has freed anything."""
        storages = self._plain_storages(nodes, series > 0, series > 0 and all_will_run and tripwire.is_intact)
        unread, hidden = range(len(nodes)) if storages is None else self.irregular, False
        storages = storages or {}
        for position in unread:
            for held in held_by(nodes[position]):
                found = [] if held.tensor is None else storages_of(held.tensor)
                hidden = hidden or not found
                storages.update(dict.fromkeys(found, held.tensor))
        sizes: list[object] = [series, *map(storage_size, storages), *map(parameters.__contains__, map(id, storages))]
        if by_device:
            sizes += map(device_of, storages)
        if sizes == self.sizes and self.last and not unread:
            return self.last
        totals = _add_up(storages, parameters, by_device, hidden)
        if series:
            self.sizes, self.last = sizes, None if unread else totals
        return totals

    def _plain_storages(self, nodes: list[Node], is_fresh: bool, may_unpack: bool) -> Storages | None:
        """None unless all that the slots hold is ordinary tensors."""
        storages: Storages = {}
        in_graph: list[tuple[Slot, UntypedStorage]] | None = [] if is_fresh and self.distinct is None else None
        try:
            for slot in (is_fresh and self.distinct) or self.slots:
                position, attribute = slot
                content = getattr(nodes[position], attribute.quickest if may_unpack else attribute.raw)
                for tensor in content if (is_list := type(content) is tuple) else (content,):
                    if type(tensor) is SavedTensor:
                        if not tripwire.is_intact and tensor.unpack_hook:
                            return None
                        tensor = tensor.data
                    if type(tensor) in PLAIN:
                        storages[storage := untyped_storage(tensor)] = tensor
                        if in_graph is not None and not is_list and (attribute.is_result or tensor.requires_grad):
                            in_graph.append((slot, storage))
                    elif tensor is not None:
                        return None
        except (RuntimeError, NotImplementedError):  # freed, overwritten, sparse, or wrapped by torch.func
            return None
        if in_graph is not None:
            self.distinct = _without_repeats(self.slots, in_graph)
        return storages


def _without_repeats(slots: list[Slot], in_graph: list[tuple[Slot, UntypedStorage]]) -> list[Slot]:
    """Between tensors that are part of the graph, who shares a storage with whom follows from its structure.

    So one slot can stand for all that share one. Nothing of the kind holds for data from outside.
    """
    firsts: dict[UntypedStorage, Slot] = {}
    repeats = {slot for slot, storage in in_graph if firsts.setdefault(storage, slot) is not slot}
    return [slot for slot in slots if slot not in repeats]


def _add_up(storages: Storages, parameters: Container[int], by_device: bool, hidden: bool) -> Totals:
    saved = shared = 0
    devices: dict[torch.device, int] = {}
    for storage, tensor in storages.items():
        size = storage_size(storage)
        if id(storage) in parameters or (
            (type(tensor) is not Tensor or type(view_base(tensor)) not in ORDINARY_BASES)  # this spares most calls
            and is_parameter_storage(storage, tensor, ())
        ):
            shared += size
        else:
            saved += size
            if by_device:
                device = storage.device
                devices[device] = devices.get(device, 0) + size
    return saved, shared, hidden, {str(device): size for device, size in devices.items()} if devices else None
