"""Keeps what capture allocates from bringing on garbage collections that the program would not have had.

A full one takes a tenth of a second, and hides the leaks that go through a cycle.
"""

import gc

DEFERRAL = 200
"""In young collections."""
NEGLIGIBLE = 50


class Collector:
    def __init__(self) -> None:
        self.offsets = (0, 0)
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

    def defer_promotions(self, deferred: bool) -> None:
        """What tracing allocates dies with each graph. Young collections go on, but must not age it."""
        self._raise_thresholds(self.offsets[0], DEFERRAL * deferred)
