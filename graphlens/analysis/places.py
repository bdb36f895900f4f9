"""Turns stacks into the lines that a user would look at."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache

from graphlens.trace.records import Site, Stack
from graphlens.trace.usercode import INSTALLED, is_user_file

ASSIGNED = re.compile(r"\s*\(?([\w.\[\]'\"]+(?:, *[\w.]+)*),?\)?\s*(?::[^=]+)?[-+*/]?=(?!=)")


@dataclass(frozen=True, order=True)
class Location:
    file: str
    line: int
    function: str = field(default="", compare=False)
    source: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """The lines of the expression, as they were when the script ran."""
    columns: tuple[int, int] | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def expression(self) -> str:
        if not self.source:
            return ""
        return (self.source[0][slice(*self.columns)] if self.columns else self.source[0]).strip()

    @property
    def target(self) -> str:
        """What the line assigns to, if anything."""
        match = ASSIGNED.match(self.source[0]) if self.source and ";" not in self.source[0] else None
        return match[1] if match and "," not in match[1] else ""


def package_of(site: Site) -> str:
    installed = INSTALLED.search(site.file)
    return installed[1] if installed else ""


class Places:
    def __init__(self, libraries: list[str], packages: Iterable[str], directory: str) -> None:
        self.sites: dict[int, Site] = {}
        self.stacks: dict[int, Stack] = {}
        self.libraries, self.packages = libraries, tuple(packages)
        self.directory = os.path.join(directory, "")
        self.frames = cache(self._frames)
        self.user_frames = cache(self._user_frames)
        self.of = cache(self._of)

    def is_user(self, site: Site) -> bool:
        return is_user_file(site.file, self.libraries, self.packages)

    def _outwards(self, stack: int) -> Iterator[Site]:
        while link := self.stacks.get(stack):
            yield self.sites[link.site]
            stack = link.caller if link.caller < link.id else 0

    def _frames(self, stack: int) -> list[Site]:
        """Outermost first."""
        return list(self._outwards(stack))[::-1]

    def _user_frames(self, stack: int) -> list[Site]:
        return list(filter(self.is_user, self.frames(stack)))

    def _of(self, stack: int) -> Location | None:
        """The innermost line of the user's or, if they have none, of a library other than torch."""
        for is_fit in (self.is_user, lambda site: package_of(site) != "torch", bool):
            if site := next(filter(is_fit, self._outwards(stack)), None):
                return self.locate(site)
        return None

    def in_library(self, stack: int) -> Location | None:
        """Where it really happened, if that is in a library other than torch."""
        for site in self._outwards(stack):
            if self.is_user(site):
                break
            if package_of(site) not in ("", "torch"):
                return self.locate(site)
        return None

    def caller_of(self, stack: int) -> Location | None:
        frames = self.user_frames(stack)
        return self.locate(frames[-2]) if len(frames) > 1 else None

    def locate(self, site: Site) -> Location:
        file = site.file.removeprefix(self.directory) if not package_of(site) else site.file
        function = site.function.replace(".<locals>", "")
        return Location(file, site.line, "" if function == "<module>" else function, site.text, site.columns)
