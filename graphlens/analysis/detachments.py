"""What each `detach_()` did and did not do."""

from dataclasses import dataclass, field

from graphlens.analysis.flow import Flow
from graphlens.analysis.lifetimes import NEVER, Lifetimes, saved_bytes
from graphlens.analysis.places import Location
from graphlens.analysis.process import LeafMask, Process
from graphlens.trace.records import Op


@dataclass
class Detachment:
    """One call that stands for its site: the first that came too late, or else the last."""

    location: Location | None
    op: Op
    calls: int = 0
    uses: list[Op] = field(default_factory=list)
    late_use: Op | None = None
    step: int = 0
    """The later step that flowed through `late_use`."""
    leaves: LeafMask = 0
    freed: int = 0
    held: int = 0


def detachments(process: Process) -> list[Detachment]:
    calls = [op for op in process.ops.values() if op.name == "detach_" and -op.args[0] in process.ops]
    if not calls:
        return []
    flow, lifetimes = process.ask(Flow), process.ask(Lifetimes)
    sites: dict[Location | None, Detachment] = {}
    for op in calls:
        location = process.places.of(op.stack)
        site = sites.setdefault(location, Detachment(location, op))
        site.calls += 1
        if site.late_use is None:
            source = -op.args[0]
            site.op, site.uses = (op, [user for user in flow.users[source] if source in user.args and user.nodes])
            later = ((use, walk) for use in site.uses for walk in lifetimes.walks.get(use.id, ()) if walk.at > op.id)
            if found := next(later, None):
                site.late_use, site.step = found[0], found[1].step
    for site in sites.values():
        source = -site.op.args[0]
        size = saved_bytes(op for op in flow.behind([source]) if not lifetimes.is_freed(op, site.op.id))
        is_held = any(lifetimes.died.get(use.id, NEVER) > site.op.id for use in site.uses)
        site.leaves, site.freed, site.held = (flow.gradient[source], 0 if is_held else size, size if is_held else 0)
    return list(sites.values())
