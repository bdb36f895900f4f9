"""Passes signals on to the script, once each, and sees that it does not outlive graphlens."""

import contextlib
import signal
import subprocess
from types import FrameType
from typing import Any, Self

RELAYED = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2]
ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
DELIVERY_SECONDS = 0.05


class Relay:
    """Ctrl-C goes to the whole process group, so the script has it already; `kill PID` comes only to us.

    A witness in the same group tells the two apart, by dying or not. It also waits on a pipe from us, and
    kills the script if that closes because graphlens itself was killed.
    """

    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        self.child = child
        self.pending: list[int] = []
        self.interrupted = False
        self.handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        for number in RELAYED:
            if signal.getsignal(number) != signal.SIG_IGN:
                self.handlers[number] = signal.signal(number, self._receive)
        self.witness = self._summon()
        return self

    def __exit__(self, *_: object) -> None:
        self._dismiss()
        for number, handler in self.handlers.items():
            signal.signal(number, handler)

    def _summon(self) -> subprocess.Popen[bytes]:
        script = f"ulimit -c 0; read _; kill -KILL {self.child.pid}"
        quiet = subprocess.DEVNULL
        return subprocess.Popen(["/bin/sh", "-c", script], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)

    def _dismiss(self) -> None:
        self.witness.kill()
        self.witness.communicate()

    def _receive(self, number: int, _: FrameType | None) -> None:
        self.pending.append(number)
        self.interrupted = self.interrupted or number in ENDING

    def pass_on(self) -> None:
        while self.pending:
            number = self.pending.pop(0)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.witness.wait(DELIVERY_SECONDS)
            if self.witness.returncode is None:
                self.child.send_signal(number)
            else:
                self._dismiss()
                self.witness = self._summon()
