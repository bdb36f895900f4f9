"""Finds leaves that no optimizer steps, but whose values change all the same, as by a rare update by hand."""

from torch import Tensor

from graphlens.capture import internals, probes
from graphlens.capture.leaves import KnownLeaf, Leaves
from graphlens.capture.schedule import Schedule
from graphlens.trace.records import Moved


class Drift:
    def __init__(self, leaves: Leaves, schedule: Schedule) -> None:
        self.leaves, self.schedule = leaves, schedule
        self.first: dict[int, tuple[int, str | None]] = {}
        """By leaf, its version and the checksum of its values."""
        self.moved: set[int] = set()

    def check(self) -> None:
        unstepped = [(tensor, leaf.record.id) for tensor, leaf in self.leaves.table.items() if self._is_suspect(leaf)]
        self.first = {leaf: self.first[leaf] for _, leaf in unstepped if leaf in self.first}
        if moved := tuple(leaf for tensor, leaf in unstepped if self._has_moved(tensor, leaf)):
            self.moved.update(moved)
            self.leaves.writer.add(Moved(moved))

    def _is_suspect(self, leaf: KnownLeaf) -> bool:
        return leaf.steps > 1 and leaf.record.id not in self.moved and not any(each.updates for each in leaf.trainers)

    def _has_moved(self, tensor: Tensor, leaf: int) -> bool:
        version = internals.version(tensor)
        first_version, first = self.first.get(leaf, (version, None))
        if version == first_version and not self.schedule.may_read(tensor):
            return False
        now = probes.checksum(tensor)
        self.first[leaf] = version, first or now
        return None not in (first, now) and now != first
