"""Capture for a whole process that `graphlens run` has started, or that descends from one."""

import atexit
import contextlib
import os
import sys
import time
from pathlib import Path

from graphlens.capture.recorder import Recorder
from graphlens.capture.tripwire import tripwire
from graphlens.trace.runs import STOPPED
from graphlens.trace.settings import Settings

LONGEST_WAIT_SECONDS = 60
SECONDS_FOR_WORKERS = 0.1
"""A collective's thread holds on to the mode that was active at its launch. To let go of it, it needs the GIL,
and a thread that asks for that while Python is shutting down aborts the process."""


def record_process(settings: Settings) -> None:
    tripwire.lay()
    _start(settings, tracing=True)
    atexit.register(_finish)
    os.register_at_fork(after_in_child=lambda: _restart(settings))


def _start(settings: Settings, tracing: bool) -> None:
    Recorder(settings, Path(settings.folder, f"{settings.token}-{os.getpid()}"), _stop).start(tracing)


def _restart(settings: Settings) -> None:
    """What the parent had gathered is the parent's. Most forks only load data, so they start untraced."""
    if inherited := Recorder.current():
        inherited.abandon()
        _start(settings, tracing=False)


def _finish() -> None:
    if recorder := Recorder.current():
        recorder.finish(getattr(sys, "last_exc", None))
        if recorder.writer.started and recorder.is_distributed:
            time.sleep(SECONDS_FOR_WORKERS)


def _stop(recorder: Recorder) -> None:
    """Waits to be killed, so that no clean-up of the script's saves a half-trained model over a good one."""
    try:
        recorder.conclude(None, stopped=True)
        for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
            with contextlib.suppress(Exception):
                stream.flush()  # type: ignore[union-attr]
        Path(f"{recorder.writer.stem}{STOPPED}").touch()
        time.sleep(LONGEST_WAIT_SECONDS)
    finally:
        os._exit(0)
