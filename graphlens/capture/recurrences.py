"""What turns up only now and then is half over when it is noticed. So it is expected again after the same gap."""

import sys
from collections.abc import Hashable
from dataclasses import dataclass

ENOUGH_TRACED = 3
"""The first may have been seen only in part, and a rule wants to see a fault twice."""
MOST_SIGHTINGS = 6
MOST_APPOINTMENTS = 32
MOST_FOLLOWED = 1000


@dataclass(slots=True)
class Sightings:
    iteration: int
    count: int = 0
    traced: int = 0


class Recurrences:
    def __init__(self) -> None:
        self.followed: dict[Hashable, Sightings] = {}
        self.expected: set[int] = set()
        """Iterations."""
        self.appointments = 0

    def follow(self, key: Hashable, iteration: int, is_traced: bool) -> None:
        if len(self.followed) < MOST_FOLLOWED:
            self.followed.setdefault(key, Sightings(iteration, 1, is_traced))

    def see_again(self, key: Hashable, iteration: int, is_traced: bool) -> None:
        """It is followed no further once it comes in every iteration, or has been traced enough."""
        seen = self.followed[key]
        gap, seen.iteration = iteration - seen.iteration, iteration
        seen.count, seen.traced = seen.count + 1, seen.traced + is_traced
        if gap <= 1 or seen.traced >= ENOUGH_TRACED or seen.count > MOST_SIGHTINGS:
            del self.followed[key]
        else:
            self.expect(iteration + gap)

    def expect(self, *iterations: int) -> None:
        if self.appointments < MOST_APPOINTMENTS:
            self.expected.update(iterations)

    def next(self) -> int:
        return min(self.expected, default=sys.maxsize)

    def arrive(self, iteration: int) -> None:
        self.expected = {due for due in self.expected if due > iteration}
        self.appointments += 1
