"""The tape's way into the trace. A routine sample is held back, and dropped if it shows nothing new."""

from collections import Counter
from collections.abc import Hashable, Iterable

from graphlens.capture.schedule import Schedule
from graphlens.trace.records import Census, TapeRecord, Window
from graphlens.trace.writer import Writer

MOST_LAPSES = 3
"""A fact that has come and gone this often is a habit."""


def ranges(numbers: Iterable[int]) -> tuple[tuple[int, int], ...]:
    spans: list[tuple[int, int]] = []
    for number in sorted(numbers):
        start = spans.pop()[0] if spans and spans[-1][1] == number else number
        spans.append((start, number + 1))
    return tuple(spans)


class Log:
    def __init__(self, writer: Writer, schedule: Schedule) -> None:
        self.writer = writer
        self.schedule = schedule
        self.at = 1
        """The id of the next op."""
        self.floor = 1
        """The first op of this window. What earlier ops made has to be met afresh."""
        self.records: list[TapeRecord] = []
        self.facts: dict[Hashable, int] = {}
        """Each with the iteration in which it was last seen."""
        self.lapses: Counter[Hashable] = Counter()
        self.known_facts = 0
        self.dropped = range(0)

    def add(self, record: TapeRecord, fact: Hashable = None) -> None:
        self.records.append(record)
        self.facts[fact] = self.schedule.iteration

    def note(self, *fact: Hashable) -> None:
        """A sample is new if it has a fact that is not known from earlier windows."""
        self.facts[fact] = self.schedule.iteration

    def note_and_look_longer(self, *fact: Hashable) -> None:
        """For a fact that is a fault only if it comes again."""
        if fact not in self.facts:
            self.schedule.look_longer()
        self.note(*fact)

    def is_new(self) -> bool:
        return len(self.facts) > self.known_facts

    def open(self, writes: tuple[tuple[int, int], ...]) -> None:
        self.floor, self.known_facts = self.at, len(self.facts)
        self.add(Window(True, self.at, self.schedule.step, writes))

    def will_drop(self) -> bool:
        return self.schedule.routine and not self.is_new()

    def close(self) -> None:
        if self.will_drop():
            censuses = [record for record in self.records if isinstance(record, Census)]
            died = [op for census in censuses for span in census.died for op in range(*span)]
            earlier = ranges(op for op in died if op < self.floor and op not in self.dropped)
            self.records = [Census(self.at, earlier)] if earlier else []
            self.dropped = range(self.floor, self.at)
        else:
            self.add(Window(False, self.at, self.schedule.step))
            self._forget_what_has_passed()
        self.commit()

    def _forget_what_has_passed(self) -> None:
        """Rules excuse what soon stops, such as a skipped update. So if it comes back, that is news."""
        early = self.schedule.early_iterations()
        for fact, last_seen in list(self.facts.items()):
            if last_seen in early and self.lapses[fact] < MOST_LAPSES:
                self.lapses[fact] += 1
                del self.facts[fact]

    def commit(self) -> None:
        self.writer.extend(self.records)
        self.records.clear()

    def flush(self) -> None:
        if self.records and not self.schedule.routine:
            self.commit()
        self.writer.flush()
