"""Reads a run folder back. It only ever decodes JSON into records: nothing in a trace is executed."""

import errno
import os
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from graphlens.errors import InputError
from graphlens.trace.records import FORMAT, AnyRecord, Header
from graphlens.trace.runs import LOST, MANIFEST, TRACE, Launch, is_run


class Versioned(msgspec.Struct):
    format: int


@dataclass
class Trace:
    """One process's file."""

    header: Header
    records: list[AnyRecord]


@dataclass
class StoredRun:
    launches: list[Launch]
    traces: list[Trace]
    folder: Path | None = None
    gaps: list[str] = field(default_factory=list)


def decode_versioned[T](data: bytes, kind: type[T], name: object) -> T:
    version = msgspec.json.decode(data, type=Versioned).format
    if version > FORMAT:
        raise InputError(f"{name} has trace format {version}, newer than {FORMAT}: upgrade torch-graphlens")
    return msgspec.json.decode(data, type=kind)


def decode_records(data: bytes) -> list[AnyRecord]:
    # What follows the last newline is a line that its writer did not live to finish.
    whole = memoryview(data)[: data.rfind(b"\n") + 1]
    return msgspec.json.Decoder[AnyRecord](AnyRecord).decode_lines(whole)


def decode_trace(data: bytes, name: object = "the trace") -> Trace:
    first, _, rest = data.partition(b"\n")
    return Trace(decode_versioned(first, Header, name), decode_records(rest))


def read_launches(folder: Path) -> dict[str, Launch]:
    """By token."""
    paths = sorted(folder.glob(f"*{MANIFEST}"))
    try:
        return {p.name.removesuffix(MANIFEST): decode_versioned(p.read_bytes(), Launch, folder) for p in paths}
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{folder} is damaged: {error}") from None


def read_run(folder: Path) -> StoredRun:
    if not is_run(folder):
        raise InputError(f"{folder} {'is not a graphlens run' if folder.exists() else 'does not exist'}")
    run = StoredRun(list(read_launches(folder).values()), [], folder)
    for path in sorted(folder.glob(f"*{TRACE}")):
        data = path.read_bytes()
        try:
            if b"\n" in data:
                run.traces.append(decode_trace(data, folder))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is damaged: {error}") from None
    for code in {path.suffixes[-2][1:] for path in folder.glob(f"*.*{LOST}")}:
        reason = os.strerror(getattr(errno, code, errno.EIO))
        run.gaps.append(f"The trace could not be written to the end ({reason}); later steps are missing.")
    return run
