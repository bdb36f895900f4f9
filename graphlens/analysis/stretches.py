"""Steps summed up for a table."""

import itertools
from dataclasses import dataclass

from graphlens.analysis import memory, words
from graphlens.analysis.graphs import graph_of
from graphlens.analysis.places import Location
from graphlens.analysis.process import Process, union
from graphlens.trace.records import Step, StepFlag

MOST_STRETCHES = 3
MOST_NODES_FOR_A_BREAKDOWN = 50_000


@dataclass
class Stretch:
    steps: str
    location: Location | None
    nodes: str
    saved: str
    largest: str


def qualified(text: str, flags: int, *, is_size: bool = True) -> str:
    return (
        "at least " * bool(is_size and flags & StepFlag.HIDES_TENSORS) + "~" * bool(flags & StepFlag.APPROXIMATE) + text
    )


def stretches(process: Process) -> list[Stretch]:
    """A row for each series, or a few if its graph changes only now and then."""
    rows = []
    for steps in process.series.values():
        changes = itertools.groupby(steps, lambda step: (step.nodes, step.saved_bytes))
        groups = [list(group) for _, group in itertools.islice(changes, MOST_STRETCHES + 1)]
        rows += [_stretch(process, group) for group in (groups if len(groups) <= MOST_STRETCHES else [steps])]
    return rows


def _stretch(process: Process, steps: list[Step]) -> Stretch:
    first, last = steps[0].index, steps[-1].index
    indices = str(first) if first == last else f"{first}-{last}" + f" ({len(steps):,})" * (len(steps) <= last - first)
    flags = union({step.flags for step in steps})
    nodes = [f"{count:,}" for count in _extent([step.nodes for step in steps])]
    sizes = [words.size(size) for size in _extent([step.saved_bytes for step in steps])]
    return Stretch(
        indices,
        process.places.of(steps[0].stack),
        qualified(" to ".join(nodes), flags, is_size=False),
        qualified(" to ".join(dict.fromkeys(sizes)), flags),
        _largest(process, steps),
    )


def _extent(values: list[int]) -> list[int]:
    return sorted({min(values), max(values)})


def _largest(process: Process, steps: list[Step]) -> str:
    described = [step for step in steps if step.graph and step.nodes <= MOST_NODES_FOR_A_BREAKDOWN]
    step = max(described, key=lambda step: (step.flags & StepFlag.TRACED, step.saved_bytes), default=None)
    graph = step and graph_of(process, step)
    for by in (memory.By.MODULE, memory.By.OP):
        rows = memory.rows(process, graph, by) if graph else []
        if rows and (row := max(rows, key=lambda row: row.size)).name != memory.NO_MODULE:
            row.name = row.name.strip("()")
            return f"{row.name} ({words.size(row.size)})"
    return ""
