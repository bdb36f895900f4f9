"""Tells a fault that keeps happening from one that comes in passing, as a skipped update does."""

import itertools
from collections.abc import Callable, Sequence

FEWEST_TIMES = 2
FEWEST_AFTER_A_PAUSE = 3
PAUSE = 8
"""After this many sound occasions in a row, a fault that comes back is judged afresh."""


def recurring[T](occasions: Sequence[T], is_faulty: Callable[[T], object], share: float) -> tuple[list[T], int]:
    """The faulty occasions, if they are that share of all since they began; and how many there have been since."""
    faulty = [position for position, occasion in enumerate(occasions) if is_faulty(occasion)]
    returns = [later for earlier, later in itertools.pairwise(faulty) if later - earlier > PAUSE]
    for start in faulty[:1] + returns[-1:]:
        found, since = [occasions[position] for position in faulty if position >= start], len(occasions) - start
        if len(found) >= max(FEWEST_TIMES if start == faulty[0] else FEWEST_AFTER_A_PAUSE, share * since):
            return found, since
    return [], 0
