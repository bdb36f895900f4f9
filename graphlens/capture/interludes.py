"""Evaluations and checkpoints open a window, like anything new. It is withdrawn if they leave nothing behind."""

from collections import Counter

from graphlens.capture.tape import Tape
from graphlens.trace.records import Op, OpFlag

CALLS_OF_AN_EVALUATION = 3
"""From one site, without gradients and with no step in between."""

CallSite = tuple[int, int, bool]
"""The place of a call, that of its caller's own call, and whether it builds a graph."""


class Interludes:
    def __init__(self, tape: Tape) -> None:
        self.aliases, self.values, self.log, self.schedule = tape.aliases, tape.values, tape.log, tape.schedule
        self.calls: Counter[CallSite] = Counter()
        self.floor = 0
        """Of the window in which those were counted."""

    def is_over_at(self, site: CallSite) -> bool:
        """For each outermost call in a provisional window. The window either ends here, or may become a whole one."""
        if self.floor != self.log.floor:
            self.floor, self.calls = self.log.floor, Counter()
        self.calls[site] += 1
        *_, builds_graph = site
        if not builds_graph and self.calls[site] < CALLS_OF_AN_EVALUATION:
            return False
        if self._concerns_parameters() or (builds_graph and self._has_left_values()):
            self.schedule.is_provisional = False
            return False
        return True

    def _concerns_parameters(self) -> bool:
        writes = (each for each in self.log.records if isinstance(each, Op) and each.flags & OpFlag.WRITE)
        is_written = any(op.leaf and not op.flags & OpFlag.GRADIENT for op in writes)
        return is_written or self.aliases.has_parameter_aliases() or bool(self.aliases.arrays.entries)

    def _has_left_values(self) -> bool:
        """They may be on their way into the loss."""
        return not all(value.leaf and (value.flows or value.of_gradient) for value in self.values.table.values())
