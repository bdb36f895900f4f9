"""One process's capture: its parts put together, started and finished."""

import os
import socket
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

import torch

from graphlens.capture.calls import Calls
from graphlens.capture.drift import Drift
from graphlens.capture.gradients import mark_gradients, writes_since_marked
from graphlens.capture.growth import Growth
from graphlens.capture.guard import Guard
from graphlens.capture.hooks import Hooks
from graphlens.capture.leaves import Leaves
from graphlens.capture.lifetimes import Lifetimes
from graphlens.capture.log import Log
from graphlens.capture.memory import Memories
from graphlens.capture.schedule import Schedule
from graphlens.capture.stacks import Stacks
from graphlens.capture.steps import Steps
from graphlens.capture.tape import Tape
from graphlens.capture.updates import Updates
from graphlens.capture.values import Values
from graphlens.errors import DEBUG_VARIABLE
from graphlens.trace.records import FORMAT, End, Gap, Header
from graphlens.trace.settings import Settings
from graphlens.trace.writer import Writer

MOST_FAILURES = 3


class Recorder:
    @staticmethod
    def current() -> Recorder | None:
        return Hooks.current.recorder if Hooks.current else None

    def __init__(
        self, settings: Settings, stem: Path | None = None, on_limit: Callable[[Recorder], None] | None = None
    ) -> None:
        """Without a `stem` for its file, it records to memory. `on_limit` is called instead of one step too many."""
        self.settings = settings
        self.on_limit = on_limit
        self.failures = 0
        self.guard = Guard(self._step_aside)
        self.writer = Writer(self._header, stem)
        self.schedule = Schedule(settings.trace, settings.steps, self._window_changed)
        self.log = Log(self.writer, self.schedule)
        self.stacks = Stacks(self.writer, settings.packages)
        self.leaves = Leaves(self.writer)
        self.lifetimes = Lifetimes()
        memories = Memories(self.lifetimes)
        values = Values(self.log, self.leaves, memories, self.lifetimes, self.stacks)
        self.tape = Tape(values, self.stacks)
        self.growth = Growth(self.log, self.stacks, self.lifetimes)
        self.drift = Drift(self.leaves, self.schedule)
        self.calls = Calls(self.tape, self.growth, self._sync)
        self.steps = Steps(self.tape, self.calls, self.growth, self.guard, self._sync, self._reach_limit)
        self.updates = Updates(self.tape, self._sync, self.calls.results.clear, self.steps.reached_since)
        self.hooks = Hooks(self)
        self.has_paused = self.is_distributed = False

    def start(self, tracing: bool = True) -> None:
        if tracing:
            self.schedule.warm_up()
        self.hooks.install()

    def finish(self, error: BaseException | None = None, stopped: bool = False) -> None:
        """Records how things stand at the end, and takes capture off torch."""
        self.guard.run(self.conclude, error, stopped)
        self.abandon()

    def abandon(self) -> None:
        self.guard.active = False
        self.schedule.tracing = False
        self.lifetimes.collector.end_deferral()
        self.lifetimes.collector.discount(0)
        self.hooks.uninstall()

    def take_stock(self, error: BaseException | None) -> None:
        if error:
            self.tape.crashes.uncaught(error)
        self.schedule.routine = False
        self._look_around()
        if not error:  # after one, a device may be broken or stuck
            self.drift.check()
        self.log.commit()

    def conclude(self, error: BaseException | None, stopped: bool = False) -> None:
        self.take_stock(error)
        self.writer.add(End(stopped, raised=error is not None))
        if self.writer.started or self.lifetimes.has_tagged or not self.writer.stem:
            self.writer.flush()

    def _header(self) -> Header:
        self.is_distributed = distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        variable = os.environ.get("RANK", "")
        rank = torch.distributed.get_rank() if distributed else int(variable) if variable.isdecimal() else 0
        return Header(FORMAT, rank, socket.gethostname(), os.getpid(), str(torch.__version__), self.stacks.libraries)

    def _sync(self, pause: bool = False) -> None:
        self.hooks.sync(pause)

    def _window_changed(self) -> None:
        if self.schedule.tracing:
            self.log.open(writes_since_marked(self.leaves))
            self.tape.begin_step()
            self.tape.values.restart()
        else:
            self._look_around()
            self.drift.check()
            if not self.log.will_drop():
                mark_gradients(self.leaves)
            self.log.close()
            self.calls.results.clear()
            self.lifetimes.collector.end_deferral()
            self.has_paused = True

    def _look_around(self) -> None:
        self.growth.census()
        self.tape.aliases.report_piles(tensors_too=self.has_paused)

    def _reach_limit(self) -> None:
        if self.on_limit:
            self.on_limit(self)

    def _step_aside(self, error: Exception) -> None:
        """Our own failure ends the window that it came in. After a few, it ends the recording."""
        self.failures += 1
        place = traceback.extract_tb(error.__traceback__, limit=-1)[0]
        cause = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
        is_final = self.failures >= MOST_FAILURES or self.writer.failed
        missed = "nothing after that was recorded" if is_final else "part of that step is missing"
        if os.environ.get(DEBUG_VARIABLE):
            traceback.print_exception(error, file=sys.stderr)
        try:
            self.writer.add(Gap(f"graphlens failed near step {self.schedule.step} ({cause}); {missed}."))
            self.schedule.close()
            self.log.flush()
        except Exception:
            is_final = True
        if is_final:
            self.abandon()
