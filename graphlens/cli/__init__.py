"""The command line. What a command needs is imported lazily, which keeps start-up short."""

import gc
import os
import sys
from typing import Annotated

import typer

from graphlens import __version__
from graphlens.cli import diff, explain, graph, memory, report, run, why
from graphlens.errors import DEBUG_VARIABLE, InputError
from graphlens.render.safe import printable

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(context_settings={"allow_interspersed_args": False})(run.run)
for command in (report.report, graph.graph, memory.memory, why.why, diff.diff, explain.explain):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"graphlens {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Debug PyTorch autograd: find the line that cuts a gradient, leaks a graph or breaks backward.

    Example: graphlens run train.py --epochs 3
    """


def main() -> None:
    gc.set_threshold(200_000)  # analyses build millions of objects and next to no cycles
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="graphlens")
    except (InputError, OSError) as error:
        _refuse(error)
    except LookupError as error:  # records that decode, but refer to ones that are not there
        if os.environ.get(DEBUG_VARIABLE):
            raise
        _refuse(f"the trace is damaged: a record is missing ({error!r})")


def _refuse(reason: object) -> None:
    print(f"graphlens: {printable(reason)}", file=sys.stderr)
    sys.exit(2)
