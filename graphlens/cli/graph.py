"""`graphlens graph`."""

from pathlib import Path
from typing import Annotated

import typer

from graphlens.cli.options import Rank, RunFolder, StepIndex
lazy from graphlens.analysis.folding import fold
lazy from graphlens.cli import common
lazy from graphlens.render.layout import format_of
lazy from graphlens.render.pictures import diagram_of_run
lazy from graphlens.rules.engine import find_all
lazy from graphlens.selection import selection_of


def graph(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="Ending in .svg, .png, .pdf or .dot.")],
    folder: RunFolder = None,
    step: StepIndex = None,
    depth: Annotated[
        int | None, typer.Option(min=1, metavar="D", help="Fold the modules whose path has D parts.")
    ] = None,
    focus: Annotated[str | None, typer.Option(metavar="MODULE", help="Open this module, and fold all else.")] = None,
    rank: Rank = None,
) -> None:
    """Draw one step: by default, the one that best shows the worst finding.

    Example: graphlens graph --focus encoder -o encoder.svg
    """
    format_of(output)
    with common.reading(folder) as run:
        diagram = diagram_of_run(run, find_all(run, selection_of()), step, rank)
        common.draw(fold(diagram, depth, focus), output)
