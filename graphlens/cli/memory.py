"""`graphlens memory`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from graphlens.cli.options import Format, Rank, RunFolder, StepIndex, TextOrJson
from graphlens.errors import InputError
lazy from graphlens.analysis.graphs import graph_of
lazy from graphlens.analysis.memory import By
lazy from graphlens.analysis.run import step_of
lazy from graphlens.cli import common
lazy from graphlens.render import data
lazy from graphlens.render.console import make_console
lazy from graphlens.render.memory import all_rows, show_memory
lazy from graphlens.render.pictures import typical_step


class Grouping(StrEnum):
    MODULE = "module"
    LINE = "line"
    OP = "op"
    TENSOR = "tensor"


def memory(
    folder: RunFolder = None,
    step: StepIndex = None,
    by: Grouping = Grouping.MODULE,
    depth: Annotated[
        int | None, typer.Option(min=1, metavar="D", help="A row for each module whose path has D parts.")
    ] = None,
    rank: Rank = None,
    kind: Format = TextOrJson.TEXT,
) -> None:
    """Show who holds a step's saved bytes, and how they grow over the steps.

    "only here" is what nothing outside that row has saved: what you would gain if it saved nothing.

    Example: graphlens memory --by line
    """
    with common.reading(folder) as run:
        process = run.process(rank)
    chosen = typical_step(process) if step is None else step_of(process, step)
    if chosen is None:
        raise InputError(f"{run.folder} has no steps")
    graph = graph_of(process, chosen)
    if kind is TextOrJson.JSON:
        summary = data.summarise(chosen, process.rank, data.location_data(process.places.of(chosen.stack)))
        common.write(
            None, data.dumps({"step": summary, "rows": graph and all_rows(process, chosen, graph, By(by), depth)})
        )
    else:
        show_memory(make_console(sys.stdout), process, chosen, graph, By(by), depth)
