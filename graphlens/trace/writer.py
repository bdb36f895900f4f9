"""Writes one process's records, to its file or to memory."""

import errno
import fcntl
import os
import resource
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from graphlens.trace.records import Header, Record
from graphlens.trace.runs import LOST, TRACE


def encode_trace(header: Header, records: Iterable[Record]) -> bytes:
    return msgspec.json.Encoder().encode_lines([header, *records])


class Writer:
    """Gathers records until `flush`. The file is made then, so that an idle process leaves none."""

    def __init__(self, header: Callable[[], Header], stem: Path | None = None) -> None:
        self.header = header
        self.stem = stem
        self.path = f"{stem}{TRACE}" if stem else None
        self.pending: list[Record] = []
        self.add, self.extend = self.pending.append, self.pending.extend
        self.encode = msgspec.json.Encoder().encode_lines
        self.memory = bytearray()
        """The whole trace, if it has no file."""
        self.started = False
        self.failed = False
        self.descriptor: int | None = None

    def flush(self) -> None:
        try:
            data = self.encode(self.pending)
        finally:
            self.pending.clear()
        if self.descriptor is not None:
            try:
                data = data[os.write(self.descriptor, data) :]
            except OSError as error:  # `_store` will meet it again, and knows what to do
                if not error.errno:  # a signal handler's TimeoutError
                    raise
        if data or not self.started:
            self._store(data)

    def _store(self, data: bytes) -> None:
        if not self.started:
            self.started = True
            data = encode_trace(self.header(), ()) + data
        try:
            if self.path is None:
                self.memory += data
            elif not self.failed:
                self._append(self.path, data)
        except OSError as error:
            if not error.errno:
                raise
            self.failed, self.descriptor = True, None
            # An empty file needs no space, so its name can say what happened even on a full disk.
            Path(f"{self.stem}.{errno.errorcode.get(error.errno)}{LOST}").touch()

    def _append(self, path: str, data: bytes) -> None:
        if self.descriptor is None:
            opened = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
            # A high number, which the script is not given again if it closes all that it has inherited.
            lowest = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 1024) * 3 // 4
            self.descriptor = fcntl.fcntl(opened, fcntl.F_DUPFD_CLOEXEC, lowest)
            os.close(opened)
        try:
            while data:
                data = data[os.write(self.descriptor, data) :]
        except OSError as error:
            if error.errno != errno.EBADF:
                raise
            self.descriptor = None
            self._append(path, data)

    def contents(self) -> bytes:
        self.flush()
        return Path(self.path).read_bytes() if self.path else bytes(self.memory)
