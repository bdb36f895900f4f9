"""A picture's content, before it is folded and drawn."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from graphlens.analysis.places import Location
from graphlens.trace.records import Saved, Shape


class Role(StrEnum):
    LIVE = "live"
    DETACHED = "detached"
    SKIPPED = "skipped"
    """In the graph, but not run by a pass that is limited to some inputs."""
    HISTORY = "history"
    ADDED = "added"
    REMOVED = "removed"


class Link(StrEnum):
    FLOWS = "flows"
    VALUE = "value"
    """No gradient passes."""
    STOP = "stop"
    """A cut that is no finding."""
    CUT = "cut"
    REPEATS = "repeats"
    HOLDS = "holds"
    ADDED = "added"
    REMOVED = "removed"


class Edge(NamedTuple):
    link: Link = Link.FLOWS
    label: str = ""


@dataclass(slots=True)
class Item:
    """An op, or several that are drawn as one."""

    title: str
    role: Role = Role.LIVE
    module: str = ""
    kind: str = ""
    """Of its module."""
    shape: Shape | None = None
    size: int = 0
    stack: int = 0
    location: Location | None = None
    parameters: tuple[str, ...] = ()
    saved: tuple[Saved, ...] = ()
    ops: int = 1
    times: int = 1
    in_place: bool = False
    is_root: bool = False
    is_module: bool = False
    """It stands for the whole of `module`."""
    detail: str = ""
    marks: tuple[int, ...] = ()
    """Indices into the diagram's notes."""


class Note(NamedTuple):
    """A finding, as the picture shows it."""

    heading: str
    label: str
    is_error: bool


@dataclass
class Diagram:
    title: str
    items: list[Item] = field(default_factory=list)
    """In forward order."""
    edges: dict[tuple[int, int], Edge] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    remark: str = ""

    def add(self, item: Item) -> int:
        self.items.append(item)
        return len(self.items) - 1
