"""Keeps what capture allocates from bringing on garbage collections that the program would not have had.

A full one takes a tenth of a second, and hides the leaks that go through a cycle.
"""

import gc

LONGEST_DEFERRAL = 200
"""In young collections."""
OPS_PER_COLLECTION = 50
"""It takes about twice as many traced ops to bring on a young one."""
NEGLIGIBLE = 50


class Collector:
    def __init__(self) -> None:
        self.offsets = (0, 0)
        self.ops = 0
        self.own = self.expected = gc.get_threshold()

    def _raise_thresholds(self, young: int, middle: int) -> None:
        if (young, middle) == self.offsets:
            return
        if (current := gc.get_threshold()) != self.expected:  # the program has set its own
            self.own = current
        self.offsets = young, middle
        gc.set_threshold(self.own[0] and self.own[0] + young, self.own[1] + middle, self.own[2])
        self.expected = gc.get_threshold()

    def discount(self, objects: int) -> None:
        """For objects of ours that die with the latest graph: the wrappers of what its nodes have saved."""
        self._raise_thresholds(objects if objects > NEGLIGIBLE else 0, self.offsets[1])

    def defer_promotions(self) -> None:
        """For each traced op. What it allocates dies with its graph: young collections go on, but must not age it."""
        if not self.ops % OPS_PER_COLLECTION:
            self._raise_thresholds(self.offsets[0], min(self.offsets[1] + 1, LONGEST_DEFERRAL))
        self.ops += 1

    def end_deferral(self) -> None:
        self.ops = 0
        self._raise_thresholds(self.offsets[0], 0)
