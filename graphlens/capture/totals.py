"""Adds up a graph's saved bytes, fast enough to do at every step."""

from collections.abc import Container
from itertools import compress, count
from operator import attrgetter
from types import NoneType
from typing import Any

import torch
from torch import Tensor, UntypedStorage

from graphlens.capture.internals import Node, SavedTensor, storage_size, untyped_storage, view_base
from graphlens.capture.interruptions import pass_on_interruption
from graphlens.capture.saved import PLAIN, Attribute, attributes_of, held_by, is_parameter_storage, storages_of
from graphlens.capture.tripwire import tripwire

Storages = dict[UntypedStorage, Any]
"""Each with one of the tensors that use it."""
Selection = tuple[list[int], list[Attribute]]
"""The positions of nodes, and an attribute for each. Many are kept, and pairs would take twice the memory."""
Totals = tuple[int, int, bool, dict[str, int] | None]
"""The saved bytes, those of parameters, whether any are hidden, and the saved bytes by device."""

ORDINARY_BASES = (NoneType, Tensor)
device_of = attrgetter("device")


class NotPlain(Exception):
    """A slot holds a subclass's tensor, or has a hook."""


class SavedReader:
    """For all the graphs of one structure. Reading a slot is the dearest part of a step, so it learns to read less."""

    def __init__(self) -> None:
        self.distinct: Selection | None = None
        """Between tensors that are part of the graph, who shares a storage with whom follows from its structure.

        So one slot can stand for all that share one. Nothing of the kind holds for data from outside.
        """
        self.has_read = False
        """It learns at the second graph, since in a model that keeps changing most structures have no second."""
        self.irregular: list[int] = []
        """The nodes that have to be looked at one by one."""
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
        try:
            if not is_fresh or self.distinct is None:
                return self._read_and_learn(nodes, is_fresh, may_unpack)
            storages: Storages = {}
            for position, attribute in zip(*self.distinct):
                content = getattr(nodes[position], attribute.quickest if may_unpack else attribute.raw)
                if type(content) in PLAIN:
                    storages[untyped_storage(content)] = content
                elif content is not None:
                    _add_contents(content, storages)
            return storages
        except (RuntimeError, NotPlain) as error:  # freed, overwritten, sparse, or wrapped by torch.func
            pass_on_interruption(error)
            return None

    def _read_and_learn(self, nodes: list[Node], is_fresh: bool, may_unpack: bool) -> Storages:
        storages: Storages = {}
        positions, kept = [], []
        in_graph: set[UntypedStorage] = set()
        makers: set[Node] = set()  # of the inputs so far: their own slots for those results need no reading
        learns, self.has_read = is_fresh and self.has_read, True
        slots = attributes_of(nodes)
        self.irregular = [position for position, each in enumerate(slots) if each is None] if None in slots else []
        for position, node, attributes in compress(zip(count(), nodes, slots), slots):
            for attribute in attributes:  # type: ignore[union-attr]
                if attribute.is_only_output and node in makers:
                    continue
                content, storage = getattr(node, attribute.quickest if may_unpack else attribute.raw), None
                if type(content) in PLAIN:
                    storages[storage := untyped_storage(content)] = content
                    makers.add(content.grad_fn)
                elif content is not None:
                    storage = _add_contents(content, storages)
                if not learns:
                    continue
                if storage is not None and (attribute.is_result or storages[storage].requires_grad):
                    if storage in in_graph:
                        continue
                    in_graph.add(storage)
                positions.append(position)
                kept.append(attribute)
        if learns:
            self.distinct = positions, kept
        return storages


def _add_contents(content: Any, storages: Storages) -> UntypedStorage | None:
    """Of a raw slot or a list. Returns the storage of a single tensor."""
    if type(content) is SavedTensor and (tripwire.is_intact or not content.unpack_hook):
        content = content.data
    elif type(content) is tuple:
        for each in content:
            _add_contents(each, storages)
        return None
    if type(content) in PLAIN:
        storages[storage := untyped_storage(content)] = content
        return storage
    if content is not None:
        raise NotPlain
    return None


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
