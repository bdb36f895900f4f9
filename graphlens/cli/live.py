"""Signs of life on a terminal while a script runs, which leave the script's own output as it is."""

import contextlib
import os
import sys
import time
from collections.abc import Hashable
from pathlib import Path
from typing import Self

lazy from rich.cells import set_cell_size

from graphlens.render.safe import printable
from graphlens.selection import Selection
lazy from graphlens.analysis.run import Run
lazy from graphlens.rules.engine import find_all
lazy from graphlens.rules.finding import Severity

FIRST_LOOK_SECONDS = 3
SHORTEST_PAUSE_SECONDS = 1
PAUSE_PER_LOOK = 50
"""Looking takes at most a fiftieth of one core."""

SAVE_TITLE, RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"


def above_the_cursor(line: str) -> str:
    """Pushes the cursor's line, a progress bar perhaps, down by one and leaves the cursor where it was in it."""
    make_room, insert_line, step_back = "\x1bD\x1b[A\x1b7", "\x1b[L\r", "\x1b8\x1b[B"
    return f"{make_room}{insert_line}{line}{step_back}"


class Live:
    def __init__(self, folder: Path, selection: Selection) -> None:
        self.folder, self.selection = folder, selection
        self.is_on = sys.stderr.isatty() and os.environ.get("TERM", "dumb") != "dumb"
        self.next_look = time.monotonic() + FIRST_LOOK_SECONDS
        self.has_spoken = False
        self.suspected: set[Hashable] = set()
        self.announced: set[Hashable] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.has_spoken:
            with contextlib.suppress(OSError):
                self._write(RESTORE_TITLE)

    def refresh(self) -> None:
        started = time.monotonic()
        if self.is_on and started >= self.next_look:
            with contextlib.suppress(Exception):  # nothing here is worth ending the run for
                self._look()
            ended = time.monotonic()
            self.next_look = ended + max(SHORTEST_PAUSE_SECONDS, PAUSE_PER_LOOK * (ended - started))

    def _look(self) -> None:
        if not self.has_spoken:
            self.has_spoken = True
            self._write(SAVE_TITLE)
            self._announce(f"recording to {self.folder}")
        run = Run.read(self.folder)
        errors = {
            (each.rule, each.location): each
            for each in find_all(run, self.selection)
            if each.severity is Severity.ERROR
        }
        for key, finding in errors.items():
            if key in self.suspected - self.announced:  # twice in a row, since half a step can mislead
                self.announced.add(key)
                self._announce(f"error[{finding.rule}] {finding.location}: {finding.message}")
        self.suspected = set(errors)
        steps = max((len(process.steps) for process in run.processes), default=0)
        self._write(f"\x1b]2;graphlens: step {steps:,}, errors so far: {len(errors)}\x07")

    def _announce(self, message: str) -> None:
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        self._write(above_the_cursor(set_cell_size(printable(f"graphlens: {message}"), width - 1).rstrip()))

    @staticmethod
    def _write(text: str) -> None:
        os.write(sys.stderr.fileno(), text.encode())  # in one piece, so that the script's output cannot split it
