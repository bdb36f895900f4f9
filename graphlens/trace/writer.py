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
        self.pending = bytearray()
        self.encoder = msgspec.json.Encoder()
        self.started = False
        self.failed = False
        self.descriptor: int | None = None

    def add(self, record: Record) -> None:
        self.pending += self.encoder.encode_lines((record,))

    def extend(self, records: Iterable[Record]) -> None:
        self.pending += self.encoder.encode_lines(records)

    def flush(self) -> None:
        if not self.started:
            self.started = True
            self.pending[:0] = encode_trace(self.header(), ())
        if self.path is None:
            return
        try:
            if not self.failed:
                self.append(self.path)
        except OSError as error:
            self.failed = True
            # An empty file needs no space, so its name can say what happened even on a full disk.
            Path(f"{self.stem}.{errno.errorcode.get(error.errno or 0)}{LOST}").touch()
        finally:
            self.pending.clear()

    def append(self, path: str) -> None:
        if self.descriptor is None:
            opened = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
            # A high number, which the script is not given again if it closes all that it has inherited.
            lowest = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 1024) * 3 // 4
            self.descriptor = fcntl.fcntl(opened, fcntl.F_DUPFD_CLOEXEC, lowest)
            os.close(opened)
        try:
            while self.pending:
                del self.pending[: os.write(self.descriptor, self.pending)]
        except OSError as error:
            if error.errno != errno.EBADF:
                raise
            self.descriptor = None
            self.append(path)

    def contents(self) -> bytes:
        self.flush()
        return Path(self.path).read_bytes() if self.path else bytes(self.pending)
