"""Notices graphs piling up, and then has their holder looked for."""

from types import FrameType

from graphlens.capture.holders import find_holders
from graphlens.capture.lifetimes import Lifetimes
from graphlens.capture.log import Log, ranges
from graphlens.capture.stacks import Stacks
from graphlens.trace.records import Census

ITERATIONS_TO_SEE_A_PILE = 6
PATIENCE = 2
"""In iterations without a rise. At the start, counts also rise while each variable gets its first graph."""


class Rise:
    """Tells when a count has reached a new height so many times; and again after four times as many."""

    def __init__(self, times: int) -> None:
        self.times = times
        self.peak = self.rises = 0

    def reaches(self, count: int) -> bool:
        if count <= self.peak:
            return False
        self.peak, self.rises = count, self.rises + 1
        if self.rises < self.times:
            return False
        self.times *= 4
        return True


class Growth:
    def __init__(self, log: Log, stacks: Stacks, lifetimes: Lifetimes) -> None:
        self.log = log
        self.stacks = stacks
        self.lifetimes = lifetimes
        self.restart()

    def restart(self) -> None:
        self.last_look = 0
        """The iteration up to which further rises keep a window open."""
        self.early_steps, self.certain_steps = Rise(2), Rise(4)
        self.early_ops, self.certain_ops = Rise(2), Rise(5)

    def census(self) -> int:
        """Records which traced ops have died, and returns how many live."""
        self.log.add(Census(self.log.at, ranges(self.lifetimes.ops.bury())))
        return len(self.lifetimes.ops.living)

    def at_step(self, frame: FrameType, alive: int, own_ops: int) -> None:
        schedule = self.log.schedule
        if not schedule.tracing and alive <= self.early_steps.peak:
            return
        rises = self.early_steps.rises + self.early_ops.rises
        early, certain = self.early_steps.reaches(alive), self.certain_steps.reaches(alive)
        if schedule.tracing:
            left_over = self.census() - own_ops + 1
            early, certain = (self.early_ops.reaches(left_over) | early, self.certain_ops.reaches(left_over) | certain)
            self.log.note("left over", min(left_over.bit_length(), 12))
        if early:
            if schedule.tracing and schedule.routine:
                schedule.follow_up()
            self.last_look = schedule.iteration + ITERATIONS_TO_SEE_A_PILE
            is_settling = schedule.tracing and schedule.warming_up
            schedule.trigger("growth", PATIENCE if is_settling else ITERATIONS_TO_SEE_A_PILE)
        elif schedule.tracing and not schedule.routine and self.early_steps.rises + self.early_ops.rises > rises:
            schedule.open(min(PATIENCE, self.last_look - schedule.iteration))
        if certain:
            self.look_for_holders(frame)

    def look_for_holders(self, frame: FrameType) -> None:
        for holder in find_holders(frame, self.stacks, self.lifetimes):
            self.log.writer.add(holder)
