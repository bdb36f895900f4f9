"""Works out what to start from the words after `graphlens run`."""

import os
import re
import shutil
import sys
from pathlib import Path

from graphlens.errors import InputError
from graphlens.launch.supervisor import Job

SECRET = re.compile(r"(?i)(?:^|[-_.])(?:(?:api)?key|token|secret|passw(?:or)?d|auth|credentials?)$")
CREDENTIALS_IN_URL = re.compile(r"(?<=://)[^/@\s]+(?=@)")
MASK = "***"


def job_for(words: list[str], *, is_module: bool = False, is_command: bool = False) -> Job:
    first = words[0]
    if is_module:
        return Job([sys.executable, "-m", *words], ["-m", *masked(words)], first.rpartition(".")[2])
    if Path(first).exists() and (not is_command or first.endswith(".py")):
        return Job([sys.executable, *words], masked(words), Path(first).stem or "run")
    # A launcher beside our Python is found even if that environment is not activated.
    program = shutil.which(first) or shutil.which(first, path=os.path.dirname(sys.executable))
    if program is None:
        raise InputError(f"no such {'command' if is_command else 'script'}: {first}")
    name = next((word for word in words if word.endswith(".py")), first)
    return Job([program, *words[1:]], ["--", *masked(words)], Path(name).stem)


def masked(words: list[str]) -> list[str]:
    """A run may be shared, so the values of options such as --api-key are not stored."""
    result = []
    for previous, word in zip(["", *words], words):
        name, equals, _ = word.partition("=")
        if previous.startswith("-") and SECRET.search(previous):
            word = MASK
        elif equals and SECRET.search(name):
            word = f"{name}={MASK}"
        result.append(CREDENTIALS_IN_URL.sub(MASK, word.encode(errors="backslashreplace").decode()))
    return result
