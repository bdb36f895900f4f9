"""`graphlens why`."""

import sys
from typing import Annotated

import typer

from graphlens.cli.options import Rank, RunFolder
lazy from graphlens.analysis.reach import leaves_named
lazy from graphlens.cli import common
lazy from graphlens.render.console import make_console
lazy from graphlens.render.why import show_why


def why(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A parameter or a module. The start of its path may be left out.")
    ],
    folder: RunFolder = None,
    rank: Rank = None,
) -> None:
    """Show which loss terms reach a module and by what path, or where they are cut.

    Example: graphlens why encoder
    """
    with common.reading(folder) as run:
        process = run.process(rank)
    show_why(make_console(sys.stdout), process, leaves_named(process, name))
