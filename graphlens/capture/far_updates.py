"""Updates that are many iterations apart. Rather than wait for one, a window opens just before it is expected."""

import sys

FAR_APART = 16
FOLLOWED = 4
"""So many are traced at the start, and again when a sample has shown something new."""
SAMPLE_PERIOD = 500


class FarUpdates:
    """Time is counted in iterations."""

    def __init__(self) -> None:
        self.expected: dict[int, int] = {}
        """By optimizer, the last iteration before its next update."""
        self.are_regular = False
        self.last_near_update = 0
        self.to_follow = FOLLOWED
        self.next_sample = 0

    def note(self, optimizer: int, iteration: int, wait: int, earlier_wait: int) -> None:
        self.are_regular = wait == earlier_wait
        if self.are_regular or self.to_follow:
            self.expected[optimizer] = iteration + min(wait, earlier_wait if earlier_wait > FAR_APART else wait)

    def next(self) -> int:
        return min(self.expected.values(), default=sys.maxsize)

    def foresees_all_updates(self, iteration: int) -> bool:
        return self.are_regular and bool(self.expected) and iteration - self.last_near_update > FAR_APART

    def follow(self) -> None:
        self.to_follow = FOLLOWED

    def arrive(self, iteration: int) -> tuple[bool, bool]:
        """For an iteration that should end in one: whether to trace it, and whether that is only a sample."""
        self.expected = {optimizer: due for optimizer, due in self.expected.items() if due > iteration}
        is_sample = not self.to_follow
        if is_sample and iteration < self.next_sample:
            return False, True
        self.to_follow, self.next_sample = max(self.to_follow - 1, 0), iteration + SAMPLE_PERIOD
        return True, is_sample
