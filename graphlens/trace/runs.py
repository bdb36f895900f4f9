"""Run folders: how their files are named, where a new one goes, and which is the latest."""

import itertools
import os
import re
import time
from pathlib import Path
from typing import Final

import msgspec

from graphlens.errors import InputError
from graphlens.trace.records import FORMAT

HOME: Final = Path(".graphlens")

# Each launch has a token. Its files are TOKEN.launch.json and TOKEN-PID followed by one of the others.
MANIFEST: Final = ".launch.json"
TRACE: Final = ".trace.jsonl"
LOST: Final = ".lost"
STOPPED: Final = ".stopped"
SAW_TORCH: Final = ".torch"
PICTURES: Final = ("graph.svg", "graph.dot")


class Launch(msgspec.Struct):
    """One `graphlens run`. A run on several machines has one for each."""

    arguments: list[str]
    """What followed the options of `run`, with values that look like secrets masked."""
    directory: str
    host: str
    started: float = msgspec.field(default_factory=time.time)
    pid: int = 0
    exit_code: int | None = None
    ended: float | None = None
    stopped: bool = False
    saw_torch: bool = False
    gaps: list[str] = []
    packages: list[str] = []
    format: int = FORMAT

    def store(self, folder: Path, token: str) -> None:
        draft = folder / f"{token}.draft"
        draft.write_bytes(msgspec.json.encode(self))
        draft.replace(folder / f"{token}{MANIFEST}")


def new_token() -> str:
    return os.urandom(4).hex()


def is_run(folder: Path) -> bool:
    return any(folder.glob(f"*{MANIFEST}"))


def new_folder(name: str) -> Path:
    HOME.mkdir(exist_ok=True)
    if not (HOME / ".gitignore").exists():
        (HOME / ".gitignore").write_text("*\n")
    numbered = (re.fullmatch(rf"{re.escape(name)}-(\d+)", path.name) for path in HOME.iterdir())
    for number in itertools.count(1 + max((int(match[1]) for match in numbered if match), default=0)):
        folder = HOME / f"{name}-{number}"
        try:
            folder.mkdir()
            break
        except FileExistsError:  # another run took this number just now
            continue
    return folder


def remove_launch(folder: Path, token: str) -> None:
    """Deletes the files that one launch wrote, and nothing else."""
    for suffix in (TRACE, LOST, STOPPED, SAW_TORCH):
        for path in folder.glob(f"{token}-*{suffix}"):
            path.unlink(missing_ok=True)
    (folder / f"{token}{MANIFEST}").unlink(missing_ok=True)


def latest(count: int) -> list[Path]:
    """The last runs under .graphlens/, oldest first."""
    manifests = sorted(HOME.glob(f"*/*{MANIFEST}"), key=lambda path: path.stat().st_mtime_ns)
    folders = list(dict.fromkeys(path.parent for path in manifests))
    if len(folders) < count:
        found = "only one run" if folders else "no run"
        raise InputError(f"{found} under {HOME}/; record one with `graphlens run script.py`")
    return folders[-count:]
