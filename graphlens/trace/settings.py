"""What `graphlens run` tells the processes that it records."""

from typing import Final

from msgspec import Struct

VARIABLE: Final = "GRAPHLENS_RUN"
FOREVER: Final = 2**62


class Settings(Struct, frozen=True):
    folder: str = ""
    token: str = ""
    """Tells this launch's files from those that other machines write to the same folder."""
    steps: int = FOREVER
    trace: tuple[int, int] | None = None
    """Steps to trace on top of those that capture picks."""
    packages: tuple[str, ...] = ()
