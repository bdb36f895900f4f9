"""Runs a command with capture armed in every Python process that it starts."""

import contextlib
import os
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import psutil

from graphlens.errors import InputError
from graphlens.launch import folder as folders
from graphlens.launch.signals import Relay
from graphlens.trace.runs import SAW_TORCH, STOPPED, TRACE, Launch, new_token
from graphlens.trace.settings import FOREVER, VARIABLE, Settings

BOOT = Path(__file__).with_name("boot")
POLL_SECONDS = 0.1
GRACE_SECONDS = 10
"""How long the other ranks get to reach `--steps` once the first has."""


@dataclass
class Job:
    command: list[str]
    arguments: list[str]
    """The command as it was given to `run`."""
    name: str
    out: Path | None = None
    steps: int = FOREVER
    trace: tuple[int, int] | None = None
    eager: bool = False
    packages: list[str] = field(default_factory=list)
    stdout: int | None = None


class Supervisor:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.token = new_token()
        self.launch = Launch(job.arguments, os.getcwd(), socket.gethostname(), pid=os.getpid(), packages=job.packages)
        self.folder = folders.prepare(job.out, job.name, self.launch, self.token)
        settings = Settings(str(self.folder.resolve()), self.token, job.steps, job.trace, tuple(job.packages))
        self.settings = msgspec.json.encode(settings).decode()
        self.first_stop: float | None = None

    def run(self, meanwhile: Callable[[], None]) -> int:
        """Calls `meanwhile` several times a second. Returns the exit code, which is negative for a signal."""
        try:
            child = subprocess.Popen(self.job.command, env=self._environment(), stdout=self.job.stdout, close_fds=False)
        except OSError as error:
            raise InputError(f"cannot run {self.job.command[0]}: {error.strerror}") from None
        waiter = threading.Thread(target=child.wait, daemon=True)
        with Relay(child) as relay:
            waiter.start()
            while waiter.is_alive():
                relay.pass_on()
                if self._has_reached_its_steps():
                    self.launch.stopped = True
                    self._end_tree()
                meanwhile()
                waiter.join(POLL_SECONDS)
            if relay.interrupted or child.returncode < 0 or self._files(STOPPED):
                self._end_tree()
        self.launch.exit_code = 0 if self.launch.stopped else child.returncode
        self._conclude()
        return self.launch.exit_code

    def _environment(self) -> dict[str, str]:
        path = os.pathsep.join(filter(None, [str(BOOT), os.environ.get("PYTHONPATH")]))
        eager = {"TORCH_COMPILE_DISABLE": "1", "TORCHDYNAMO_DISABLE": "1"} if self.job.eager else {}
        return {**os.environ, "PYTHONPATH": path, VARIABLE: self.settings, **eager}

    def _files(self, suffix: str) -> list[Path]:
        return list(self.folder.glob(f"{self.token}-*{suffix}"))

    def _has_reached_its_steps(self) -> bool:
        stopped = self.job.steps < FOREVER and len(self._files(STOPPED))
        if not stopped:
            return False
        self.first_stop = self.first_stop or time.monotonic()
        return stopped >= len(self._files(TRACE)) or time.monotonic() > self.first_stop + GRACE_SECONDS

    def _end_tree(self) -> None:
        """Workers may be orphans by now, or in sessions of their own, but they still have our variable."""
        doomed = set(psutil.Process().children(recursive=True))
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get(VARIABLE) == self.settings:
                    doomed.add(process)
        for act in (psutil.Process.suspend, psutil.Process.kill):  # none may see another die, and clean up
            for process in doomed:
                with contextlib.suppress(psutil.Error):
                    act(process)

    def _conclude(self) -> None:
        notes = self._files(SAW_TORCH)
        self.launch.saw_torch = bool(notes)
        self.launch.gaps = sorted({note.read_text() for note in notes} - {""})
        self.launch.ended = time.time()
        for path in notes + self._files(STOPPED):
            path.unlink()
        with contextlib.suppress(OSError):  # a full disk; the report is made from what we hold
            self.launch.store(self.folder, self.token)
