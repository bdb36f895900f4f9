"""What a rule reports."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from graphlens.analysis.flow import Cut
from graphlens.analysis.places import Location
from graphlens.analysis.process import LeafMask
from graphlens.trace.records import Crash, Op


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class Related(NamedTuple):
    location: Location | None
    label: str


@dataclass
class Finding:
    message: str
    location: Location | None
    label: str
    """What happens at the location."""
    fix: str
    related: list[Related] = field(default_factory=list)
    step: int = 0
    """The step that shows it best."""
    rule: str = ""
    severity: Severity = Severity.ERROR
    ranks: list[int] = field(default_factory=list)

    stack: int = field(default=0, repr=False)
    """Of the blamed op, which pictures mark."""
    cuts: list[Cut] = field(default_factory=list, repr=False)
    leaves: LeafMask = field(default=0, repr=False)
    ops: list[Op] = field(default_factory=list, repr=False)
    """A graph to draw beside the step's."""
    caption: str = field(default="", repr=False)
    """What a picture says on the marked op, if the label would not fit it."""
    pile: str = field(default="", repr=False)
    crash: Crash | None = field(default=None, repr=False)
    subjects: set[Hashable] = field(default_factory=set, repr=False)
    """What it is about. A cause hides the symptoms that it shares a subject with."""
    is_minor: bool = field(default=False, repr=False)
    """True, but deliberate or small, and so only a note."""
