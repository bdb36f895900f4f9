"""Adds up a graph's saved bytes, fast enough to do at every step."""

from collections.abc import Container
from itertools import compress, count
from typing import Any

from torch import Tensor, UntypedStorage

from graphlens.capture.internals import Node, untyped_storage, view_base
from graphlens.capture.saved import PLAIN, held_by, is_parameter_storage, slots_of, storages_of

READINGS_BEFORE_SHORTENING = 3

Storages = dict[UntypedStorage, Any]
"""Each with one of the tensors that use it."""
Slots = list[tuple[int, str]]
"""A node's position, and the name of one of its attributes."""
Totals = tuple[int, int, bool, dict[str, int] | None]
"""The saved bytes, those of parameters, whether any are hidden, and the saved bytes by device."""


class SavedReader:
    """For all the graphs of one structure."""

    def __init__(self, nodes: list[Node]) -> None:
        kinds = list(map(type, nodes))
        names = {kind: slots_of(node).attributes for kind, node in dict(zip(kinds, nodes)).items()}
        found = list(map(names.__getitem__, kinds))
        self.slots: Slots = [
            (position, name) for position in compress(count(), found) for name in found[position] or ()
        ]
        self.others = (
            [position for position, each in enumerate(found) if each is None] if None in names.values() else []
        )
        self.distinct = self.slots
        self.readings = 0

    def totals(
        self, nodes: list[Node], parameters: Container[int], by_device: bool = False, is_fresh: bool = False
    ) -> Totals:
        """`parameters` has the ids of parameters' storages. In a fresh graph, no earlier pass has freed anything."""
        self.readings += is_fresh
        storages = _plain_storages(nodes, self.distinct if is_fresh else self.slots)
        if self.readings == READINGS_BEFORE_SHORTENING and is_fresh and storages:
            self.distinct = self._without_repeats(nodes)
        others = range(len(nodes)) if storages is None else self.others
        storages, hidden = storages or {}, False
        for position in others:
            for held in held_by(nodes[position]):
                found = [] if held.tensor is None else storages_of(held.tensor)
                hidden = hidden or not found
                storages.update(dict.fromkeys(found, held.tensor))
        saved = shared = 0
        devices: dict[str, int] | None = {} if by_device else None
        for storage, tensor in storages.items():
            if id(storage) in parameters or (
                (type(tensor) is not Tensor or view_base(tensor) is not None)  # this spares most of the calls
                and is_parameter_storage(storage, tensor, ())
            ):
                shared += storage.nbytes()
            else:
                saved += storage.nbytes()
                if devices is not None:
                    device = str(storage.device)
                    devices[device] = devices.get(device, 0) + storage.nbytes()
        return saved, shared, hidden, devices or None

    def _without_repeats(self, nodes: list[Node]) -> Slots:
        """Between tensors that are part of the graph, who shares a storage with whom follows from its structure.

        So one slot can stand for all that share one. Nothing of the kind holds for data from outside.
        """
        first_slots: dict[object, tuple[int, str]] = {}
        for position, name in self.slots:
            tensor: Any = getattr(getattr(nodes[position], name), "data", None)  # a list of tensors has none
            is_in_graph = tensor is not None and (tensor.requires_grad or "result" in name)
            first_slots.setdefault(untyped_storage(tensor) if is_in_graph else (position, name), (position, name))
        return list(first_slots.values())


def _plain_storages(nodes: list[Node], slots: Slots) -> Storages | None:
    """None unless all that the slots hold is ordinary tensors."""
    storages: Storages = {}
    try:
        for position, name in slots:
            slot = getattr(nodes[position], name)
            for each in slot if type(slot) is tuple else (slot,):
                if (tensor := each.data) is not None:
                    if type(tensor) not in PLAIN or each.unpack_hook:
                        return None
                    storages[untyped_storage(tensor)] = tensor
    except (RuntimeError, NotImplementedError):  # freed, sparse, or wrapped by torch.func
        return None
    return storages
