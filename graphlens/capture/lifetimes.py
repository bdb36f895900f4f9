"""Which graphs are still alive. An object in `node.metadata` dies with its node, and so tells us."""

import itertools
import weakref
from sys import getrefcount
from typing import Any

from msgspec import Struct, field

from graphlens.capture.collector import Collector
from graphlens.capture.internals import Node
from graphlens.trace.records import Shape, Step
lazy from graphlens.capture.memory import Saver

_recorders = itertools.count()


class Life(Struct, weakref=True, eq=False):
    """On the sources of a step's graph, until a later step walks them."""

    step: int
    token: object = None
    """Held by all the steps that are followed, so that its references count those that live."""


class Tag(Struct, weakref=True, eq=False):
    """On each node that a traced op made."""

    op: int
    name: str
    stack: int
    module: int
    shape: Shape
    savers: list[Saver] = field(default_factory=list)


class Obituary(weakref.ref[Any]):
    __slots__ = ("key", "size")
    key: int
    size: int


class Population:
    """Counts living objects. Deaths are queued by a callback in C, and taken in when asked for."""

    def __init__(self) -> None:
        self.living: dict[int, Obituary] = {}
        self.dead: list[Obituary] = []
        self.note_death = self.dead.append
        self.size = 0

    def add(self, member: object, key: int, size: int = 0) -> None:
        obituary = self.living[key] = Obituary(member, self.note_death)
        obituary.key, obituary.size = key, size
        self.size += size

    def get(self, key: int) -> Any:
        obituary = self.living.get(key)
        return obituary and obituary()

    def bury(self) -> list[int]:
        keys = []
        while self.dead:
            obituary = self.dead.pop()
            del self.living[obituary.key]
            self.size -= obituary.size
            keys.append(obituary.key)
        return keys


class Encounter(Struct):
    """What a step finds on its sources."""

    marks: list[dict[str, Any]]
    living: int
    """All the earlier steps that are alive, whether this one reaches them or not."""
    last_walkers: list[int]
    first_walker: int
    tagged: bool = False


class Lifetimes:
    def __init__(self) -> None:
        # A graph may outlive one recording and turn up in the next.
        prefix = f"graphlens.{next(_recorders)}"
        self.life_key, self.first_key, self.tag_key = f"{prefix}.life", f"{prefix}.first", f"{prefix}.tag"
        self.token = object()
        self.own_references = getrefcount(self.token)
        self.retained = Population()
        """The living steps that did not free what they had saved."""
        self.ops = Population()
        self.has_tagged = False
        self.collector = Collector()

    def meet(self, nodes: list[Node], sources: list[int], step: int) -> Encounter:
        met = Encounter([], getrefcount(self.token) - self.own_references, [], step)
        for position in sources:
            met.marks.append(metadata := nodes[position].metadata)
            if metadata:
                met.tagged = met.tagged or self.tag_key in metadata
                if earlier := metadata.get(self.life_key):
                    met.last_walkers.append(earlier.step)
                    met.first_walker = min(met.first_walker, metadata.setdefault(self.first_key, earlier.step))
        return met

    def follow(self, step: Step, met: Encounter, frees: bool, counts: bool) -> None:
        """Marks a step's sources, and fills in how many earlier steps are alive. If it `counts`, it becomes one."""
        life = Life(step.index)
        for metadata in met.marks:
            metadata[self.life_key] = life
        if self.retained.dead:
            self.retained.bury()
        step.alive, step.alive_bytes = getrefcount(self.token) - self.own_references, self.retained.size
        if counts:
            life.token = self.token
            if not frees:
                self.retained.add(life, step.index, step.saved_bytes - step.old_bytes)

    def tag(self, nodes: list[Node], tag: Tag) -> None:
        for node in nodes:
            node.metadata[self.tag_key] = tag
        self.ops.add(tag, tag.op)
        self.has_tagged = True
        self.collector.defer_promotions()

    def tag_of(self, node: Node) -> Tag | None:
        return node.metadata.get(self.tag_key)  # type: ignore[no-any-return]

    def life_of(self, node: Node) -> Life | None:
        return node.metadata.get(self.life_key)  # type: ignore[no-any-return]
