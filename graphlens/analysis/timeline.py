"""Which leaves were updated between two points of the tape, or two steps."""

import bisect
from functools import cache

from graphlens.analysis.process import LeafMask


class Timeline:
    def __init__(self) -> None:
        self.times: list[int] = []
        self.leaves: list[LeafMask] = []
        self._in_range = cache(self._unite)

    def add(self, at: int, leaves: LeafMask) -> None:
        """In the order of time."""
        self.times.append(at)
        self.leaves.append(leaves)

    def updated(self, after: int, until: int) -> LeafMask:
        return self._in_range(bisect.bisect_right(self.times, after), bisect.bisect_right(self.times, until))

    def _unite(self, start: int, end: int) -> LeafMask:
        if end - start <= 1:
            return self.leaves[start] if end > start else 0
        # Split at the roundest binary number, so that different ranges share their parts.
        shift = (start ^ (end - 1)).bit_length() - 1
        middle = (end - 1) >> shift << shift
        return self._in_range(start, middle) | self._in_range(middle, end)
