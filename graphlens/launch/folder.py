"""Prepares the folder that a run is recorded in."""

import socket
import time
from pathlib import Path

import psutil

from graphlens.errors import InputError
from graphlens.trace import runs
from graphlens.trace.reader import read_launches
from graphlens.trace.runs import Launch

CLAIM_SECONDS = 5


def is_running(launch: Launch) -> bool:
    """One on another machine is taken to be running until it says otherwise."""
    if launch.ended is not None or launch.host != socket.gethostname():
        return launch.ended is None
    try:
        return psutil.Process(launch.pid).create_time() <= launch.started + CLAIM_SECONDS
    except psutil.Error:
        return False


def prepare(out: Path | None, name: str, launch: Launch, token: str) -> Path:
    """A finished run in `out` is replaced. One that is still going is joined, as by a second machine."""
    try:
        folder = out or runs.new_folder(name)
        folder.mkdir(parents=True, exist_ok=True)
        earlier = read_launches(folder)
        strangers = [path for path in folder.iterdir() if path.suffix != ".draft"]
        if strangers and not earlier and not runs.is_run(folder):
            raise InputError(f"{folder} is not empty and is not a graphlens run; choose another --out")
        launch.started = time.time()
        launch.store(folder, token)
        if not any(map(is_running, earlier.values())):
            for old in earlier:
                runs.remove_launch(folder, old)
            for picture in runs.PICTURES if earlier else ():
                (folder / picture).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {out or runs.HOME}: {error.strerror}") from None
    return folder
