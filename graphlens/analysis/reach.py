"""Which terms of a loss train which modules, and where the others are stopped."""

from collections import Counter, deque
from dataclasses import dataclass

from graphlens.analysis import terms
from graphlens.analysis.cuts import causes
from graphlens.analysis.flow import Flow
from graphlens.analysis.paths import prefixes
from graphlens.analysis.places import Location
from graphlens.analysis.process import LeafMask, Process, leaves_in, mask_of, union
from graphlens.analysis.training import Training
from graphlens.errors import InputError, unknown
from graphlens.trace.records import Backward, Op, OpFlag

MOST_TERMS = 8
MOST_SERIES = 6


@dataclass(frozen=True)
class Cell:
    reached: bool = False
    stopped_at: Location | None = None

    def describe(self, term: Term) -> str:
        if not self.stopped_at:
            return "reached" if self.reached else "-"
        is_near = term.location is not None and term.location.file == self.stopped_at.file
        return f"stopped at line {self.stopped_at.line}" if is_near else f"stopped at {self.stopped_at}"


@dataclass
class Term:
    name: str
    ops: list[Op]
    """Several where one line adds a term again and again, as over time steps."""
    step: int
    location: Location | None
    reached: LeafMask
    stopped: dict[Location | None, LeafMask]

    def cell(self, leaf: int) -> Cell:
        if self.reached >> leaf & 1:
            return Cell(reached=True)
        return Cell(
            stopped_at=next((location for location, leaves in self.stopped.items() if leaves >> leaf & 1), None)
        )


@dataclass
class Reach:
    terms: list[Term]
    rows: dict[str, tuple[Cell, ...]]

    @property
    def is_interesting(self) -> bool:
        return any(len(cells) > 1 or any(cell.stopped_at for cell in cells) for cells in self.rows.values())


def loss_terms(process: Process) -> list[Term]:
    """From one traced step of each series: the last whose forward pass is on the tape in full."""
    flow, found = process.ask(Flow), []
    latest: dict[int, list[Backward]] = {}
    for step, backward in process.passes.items():
        latest.setdefault(process.step_at[step].stack, []).append(backward)
    for passes in list(latest.values())[:MOST_SERIES]:
        whole = (
            each for each in reversed(passes) if not any(op.flags & OpFlag.EARLIER for op in flow.behind(each.roots))
        )
        backward = next(whole, passes[0])
        by_stack: dict[int, list[Op]] = {}
        for op in terms.split(process, backward.roots).terms:
            by_stack.setdefault(op.stack, []).append(op)
        found += [_term(process, ops, backward) for ops in by_stack.values()]
    # One line may be run from several places, as a closure is by L-BFGS.
    distinct = {(term.location, term.name, term.reached, *term.stopped): term for term in found}
    found = list(distinct.values())[:MOST_TERMS]
    names = Counter((term.location, term.name) for term in found)
    twins = [term for term in found if names[term.location, term.name] > 1]
    for term in twins:
        others = {other.ops[0].stack for other in twins if other is not term}
        term.name = terms.name_in_library(process, term.ops[0].stack, others) or term.name
    return found


def _term(process: Process, ops: list[Op], backward: Backward) -> Term:
    flow, ids = process.ask(Flow), [op.id for op in ops]
    cut_off = flow.cut_off(ids, backward.at)
    # A hook may run a pass of its own for what was cut off, as gradient caching does.
    relayed = cut_off & process.reached_by(process.step_at[backward.step]) & ~flow.reached_from(backward.roots)
    cuts = flow.cuts(ids, cut_off & ~relayed, backward.at)
    stopped: dict[Location | None, LeafMask] = {}
    for cause in causes(process, cuts):
        stopped[cause.location] = stopped.get(cause.location, 0) | cause.leaves
    location, reached = process.places.of(ops[0].stack), flow.reached_from(ids) | relayed
    return Term(terms.name_of(process, ops[0]), ops, backward.step, location, reached, stopped)


def reach(process: Process, leaves: LeafMask | None = None) -> Reach:
    """A row stands for the largest module whose parameters all fare alike."""
    found = process.ask(loss_terms)
    if leaves is None:
        involved = union(term.reached | union(term.stopped.values()) for term in found)
        named = mask_of(leaf.id for leaf in process.leaves.values() if leaf.name)
        leaves = (involved | process.ask(Training).held) & named
    alike: dict[tuple[Cell, ...], LeafMask] = {}
    for leaf in leaves_in(leaves):
        cells = tuple(term.cell(leaf) for term in found)
        alike[cells] = alike.get(cells, 0) | 1 << leaf
    return Reach(found, {name: cells for cells, mask in alike.items() for name in process.names_for(mask)})


def leaves_named(process: Process, name: str) -> LeafMask:
    """A parameter or a module. The start of its path may be left out."""
    paths = {leaf.id: prefixes(leaf.name) for leaf in process.leaves.values() if leaf.name}
    exact = mask_of(leaf for leaf, found in paths.items() if name in found)
    leaves = exact or mask_of(leaf for leaf, found in paths.items() if any(path.endswith(f".{name}") for path in found))
    modules = {module.id for module in process.modules.values() if f".{module.name}".endswith(f".{name}")}
    if leaves:
        return leaves
    if not modules:
        known = {path for found in paths.values() for path in found} | {each.name for each in process.modules.values()}
        raise unknown("parameter or module", name, known)
    # Its weights are tied to another module's, and go by that one's name.
    inside = (
        op for op in process.ops.values() if op.call in process.calls and process.calls[op.call].module in modules
    )
    used = (process.ops.get(abs(arg)) for op in inside for arg in op.args)
    if leaves := mask_of(op.leaf for op in used if op and op.flags & OpFlag.LEAF):
        return leaves
    raise InputError(f"{name} has no parameters")


def path_to(process: Process, term: Term, leaves: LeafMask) -> list[Op]:
    """The shortest way by which a term's gradient gets to one of the leaves, in forward order."""
    flow = process.ask(Flow)
    came_from: dict[int, int] = {op.id: 0 for op in term.ops}
    pending = deque(came_from)
    while pending:
        op = process.ops[pending.popleft()]
        if op.flags & OpFlag.LEAF and leaves >> op.leaf & 1:
            path, following = [], came_from[op.id]
            while following:
                path.append(process.ops[following])
                following = came_from[following]
            return [each for each in path if not each.flags & OpFlag.LINK]
        for arg in op.args:
            if arg in process.ops and arg not in came_from and flow.gradient[arg] & leaves:
                came_from[arg] = op.id
                pending.append(arg)
    return []
