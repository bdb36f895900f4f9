"""What changed between two runs, or two steps."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest

from graphlens.analysis import memory, words
from graphlens.analysis.graphs import forward_name, graph_of, similar_graph
from graphlens.analysis.matching import Side, match, renamed, renamings
from graphlens.analysis.process import LeafMask, Process, leaves_in, mask_of, union
from graphlens.trace.records import Graph, Step, StepFlag

NO_GRAPH = Graph(0, 0, [], [], 0)
LEAST_IN_COMMON = 0.25


@dataclass
class Subject:
    """One side of a comparison: a single step, or the last step of each series."""

    process: Process
    step: Step | None = None

    @property
    def steps(self) -> list[Step]:
        return [self.step] if self.step else [steps[-1] for steps in self.process.series.values()]

    def graded(self) -> LeafMask:
        """The leaves that get a gradient: in the last tenth of a run, so that an idle expert is no change."""
        process = self.process
        last = [step for steps in process.series.values() for step in steps[-max(len(steps) // 10, 4) :]]
        sets = {step.leaves for step in ([self.step] if self.step else last) if not step.flags & StepFlag.FAILED}
        withheld = union(mask_of(each.empty) for each in process.passes.values() if each.withheld)
        return union(process.leaf_sets[each] for each in sets) & ~withheld

    def named(self, leaves: LeafMask) -> list[str]:
        return [self.process.leaves[leaf].name for leaf in leaves_in(leaves) if self.process.leaves[leaf].name]


@dataclass
class Change:
    """Connected nodes that only one side has."""

    added: bool
    nodes: int
    description: str
    location: str


@dataclass
class Pairing:
    before: Side
    after: Side
    steps: tuple[Step | None, Step | None]
    pairs: dict[int, int]


@dataclass
class Comparison:
    pairings: list[Pairing] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    gained: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    added: int = 0
    removed: int = 0
    rewired: int = 0
    """Nodes that both sides have, with other inputs for no other reason."""
    nodes: tuple[int, int] = (0, 0)
    saved_bytes: tuple[int, int] = (0, 0)
    by_module: dict[str, list[int]] = field(default_factory=dict)
    unrelated: bool = False


def compare(before: Subject, after: Subject) -> Comparison:
    result = Comparison()
    result.nodes = sum(step.nodes for step in before.steps), sum(step.nodes for step in after.steps)
    result.saved_bytes = (sum(step.saved_bytes for step in before.steps), sum(step.saved_bytes for step in after.steps))
    common = {leaf.name for leaf in before.process.leaves.values()} & {
        leaf.name for leaf in after.process.leaves.values()
    }
    old, new = before.named(before.graded()), after.named(after.graded())
    result.gained = sorted(common.intersection(new).difference(old))
    result.lost = sorted(common.intersection(old).difference(new))
    for steps in zip_longest(before.steps, after.steps):
        sides = [
            Side(each.process, (step and similar_graph(each.process, step)) or NO_GRAPH)
            for each, step in zip((before, after), steps)
        ]
        renaming = renamings(*sides)
        pairing = Pairing(sides[0], sides[1], steps, match(sides[0], sides[1], renaming))
        result.pairings.append(pairing)
        _count(result, pairing, renaming)
    matched = sum(len(pairing.pairs) for pairing in result.pairings)
    shapes = [Counter(leaf.shape for leaf in each.process.leaves.values()) for each in (before, after)]
    alike = (shapes[0] & shapes[1]).total() / max(shapes[0].total(), shapes[1].total(), 1)
    result.unrelated = min(result.nodes) > 0 and max(matched / max(result.nodes), alike) < LEAST_IN_COMMON
    return result


def _count(result: Comparison, pairing: Pairing, renaming: dict[str, str]) -> None:
    sizes = [step.nodes if step else 0 for step in pairing.steps]
    are_whole = all(len(side.graph.nodes) == size for side, size in zip((pairing.before, pairing.after), sizes))
    matched = len(pairing.pairs) if are_whole else min(sizes)  # otherwise only the totals are known
    result.removed, result.added = result.removed + sizes[0] - matched, result.added + sizes[1] - matched
    if are_whole:
        result.changes += _changes(pairing.before, set(pairing.pairs), added=False)
        result.changes += _changes(pairing.after, set(pairing.pairs.values()), added=True)
        result.rewired += _rewired(pairing)
    for column, (side, step) in enumerate(zip((pairing.before, pairing.after), pairing.steps)):
        graph = step and graph_of(side.process, step)
        for row in memory.rows(side.process, graph, memory.By.MODULE, depth=99) if graph else ():
            result.by_module.setdefault(row.name if column else renamed(row.name, renaming), [0, 0])[column] += row.size


def _rewired(pairing: Pairing) -> int:
    pairs, kept = pairing.pairs, set(pairing.pairs.values())
    inputs = (
        (pairing.before.graph.nodes[old].inputs, pairing.after.graph.nodes[new].inputs) for old, new in pairs.items()
    )
    comparable = ((old, new) for old, new in inputs if all(each in pairs for each in old) and kept.issuperset(new))
    return sum(sorted(pairs[each] for each in old) != sorted(new) for old, new in comparable)


def _changes(side: Side, matched: set[int], added: bool) -> list[Change]:
    nodes = side.graph.nodes
    neighbours: dict[int, list[int]] = {position: [] for position in range(len(nodes)) if position not in matched}
    for position, found in neighbours.items():
        for child in filter(neighbours.__contains__, nodes[position].inputs):
            found.append(child)
            neighbours[child].append(position)
    changes = []
    while neighbours:
        region = [next(iter(neighbours))]
        for position in region:
            region += neighbours.pop(position, ())
        changes.append(_describe(side, sorted(set(region)), added))
    return changes


def _describe(side: Side, region: list[int], added: bool) -> Change:
    process, nodes = side.process, [side.graph.nodes[position] for position in region]
    ops = {
        node.group if node.group >= 0 else position: node
        for position, node in zip(region, nodes)
        if node.kind != "AccumulateGrad"
    }
    counts = Counter(forward_name(node) for node in reversed(ops.values()))
    text = words.listed([name + f" \N{MULTIPLICATION SIGN}{count}" * (count > 1) for name, count in counts.items()], 5)
    if leaves := mask_of(node.leaf for node in nodes):
        text += f"{', with ' * bool(text)}the parameters of {process.describe(leaves)[0]}"
    elif module := memory.module_name(process, nodes[0]):
        text += f" in {module}"
    return Change(added, len(region), text or "an input", str(process.places.of(nodes[0].stack) or ""))
