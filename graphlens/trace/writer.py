"""Writes one process's records, to its file or to memory."""

import errno
import os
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

    def add(self, record: Record) -> None:
        self.encoder.encode_into(record, self.pending, -1)
        self.pending += b"\n"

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
        # Opened for each write: a script may close or reuse any descriptor that we kept.
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        try:
            while self.pending:
                del self.pending[: os.write(descriptor, self.pending)]
        finally:
            os.close(descriptor)

    def contents(self) -> bytes:
        self.flush()
        return Path(self.path).read_bytes() if self.path else bytes(self.pending)
