"""The answer to `graphlens memory`."""

from rich.console import Console

from graphlens.analysis import memory, words
from graphlens.analysis.memory import By, Row
from graphlens.analysis.process import Process
from graphlens.analysis.stretches import qualified
from graphlens.render.console import say, table
from graphlens.trace.records import Graph, Step

MOST_ROWS = 25
MOST_VIEWS = 3
SMALLEST_PINNED = 4096
GROWTH_SAMPLES = 6
BAR = 16


def show_memory(console: Console, process: Process, step: Step, graph: Graph | None, by: By, depth: int | None) -> None:
    size = qualified(words.size(step.saved_bytes), step.flags)
    say(
        console,
        (f"Step {step.index}", "bold"),
        f" at {process.places.of(step.stack)} has saved ",
        (size, "bold"),
        f" in {words.counted(step.nodes, 'node')}, besides {words.size(step.parameter_bytes)} of parameters.",
    )
    console.print()
    if graph:
        show_breakdown(console, process, step, graph, by, depth)
    else:
        say(
            console,
            f"Only this step's totals were recorded. For more: `{process.trace_command(step.index, step.index)}`.",
        )
        console.print()
    _show_growth(console, process)


def all_rows(process: Process, step: Step, graph: Graph, by: By, depth: int | None) -> list[Row]:
    """With the part of a long history that was counted but not walked, so that they add up to the step's total."""
    rows = memory.rows(process, graph, by, depth)
    unwalked = step.saved_bytes - sum(row.size for row in rows)
    return (
        [*rows, Row("(older history)", rows[0].device if rows else "cpu", unwalked, unwalked)] if unwalked > 0 else rows
    )


def show_breakdown(console: Console, process: Process, step: Step, graph: Graph, by: By, depth: int | None) -> None:
    rows = all_rows(process, step, graph, by, depth)
    for device in dict.fromkeys(row.device for row in rows):
        _show_rows(console, [row for row in rows if row.device == device], by, device)
    tensors = [] if by is By.TENSOR else memory.rows(process, graph, By.TENSOR)  # that table has the notes already
    pinning = [row for row in tensors if "pins" in row.note and row.size >= SMALLEST_PINNED]
    remarks = [f"{row.name}: {row.note}, {words.size(row.size)}. Clone it first." for row in pinning[:MOST_VIEWS]]
    remarks += [
        f"Not counted: {words.counted(count, 'saved tensor')} {reason}."
        for reason, count in memory.unseen(graph).items()
    ]
    for remark in remarks:
        say(console, (remark, "yellow"), hang=2)
    if remarks:
        console.print()


def _show_rows(console: Console, rows: list[Row], by: By, device: str) -> None:
    total = sum(row.size for row in rows)
    if rest := rows[MOST_ROWS:]:
        rows = [
            *rows[:MOST_ROWS],
            Row(f"{len(rest):,} more", device, sum(row.size for row in rest), sum(row.only for row in rest)),
        ]
    largest = max(row.size for row in rows) or 1
    cells = [
        [
            row.name,
            words.size(row.size),
            f"{row.size / (total or 1):.0%}",
            *(
                [row.note]
                if by is By.TENSOR
                else [words.size(row.only), ("#" * round(BAR * row.size / largest), "blue")]
            ),
        ]
        for row in rows
    ]
    headings = [f"{by.value.title()} on {device}", "saved", "share", *([""] if by is By.TENSOR else ["only here", ""])]
    table(
        console,
        headings,
        [*cells, [("total", "bold"), (words.size(total), "bold")]],
        numeric=(1, 2) if by is By.TENSOR else (1, 2, 3),
    )


def _show_growth(console: Console, process: Process) -> None:
    steps = process.steps
    if len({(step.saved_bytes, step.old_nodes, max(step.alive, 1)) for step in steps}) == 1:
        say(
            console,
            f"No growth: the figure is the same in {'all ' * (len(steps) > 1)}{words.counted(len(steps), 'step')}.",
        )
        return
    positions = {round(each * (len(steps) - 1) / (GROWTH_SAMPLES - 1)) for each in range(GROWTH_SAMPLES)}
    positions.add(max(range(len(steps)), key=lambda each: steps[each].saved_bytes + steps[each].alive_bytes))
    rows = [
        [
            step.index,
            words.size(step.saved_bytes - step.old_bytes),
            f"{words.size(step.old_bytes)} in {words.counted(step.old_nodes, 'node')}" if step.old_nodes else "-",
            words.counted(step.alive, "graph") + f", up to {words.size(step.alive_bytes)}" * bool(step.alive_bytes)
            if step.alive
            else "-",
        ]
        for step in (steps[position] for position in sorted(positions))
    ]
    table(console, ["Step", "saved by it", "history it reaches", "finished but alive"], rows, numeric=(0, 1, 2, 3))
