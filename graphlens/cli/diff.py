"""`graphlens diff`."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from graphlens.cli.options import Format, Ignore, Level, Select, TextOrJson
from graphlens.errors import InputError
lazy from graphlens.analysis.comparison import Subject, compare
lazy from graphlens.analysis.folding import fold
lazy from graphlens.analysis.overlay import overlay
lazy from graphlens.analysis.run import step_of
lazy from graphlens.cli import common, recording
lazy from graphlens.launch.command import job_for
lazy from graphlens.render import data
lazy from graphlens.render.console import make_console
lazy from graphlens.render.diff import show_diff
lazy from graphlens.render.layout import format_of
lazy from graphlens.render.pictures import shows
lazy from graphlens.rules.changes import new_and_fixed
lazy from graphlens.rules.engine import find_all
lazy from graphlens.rules.finding import Finding
lazy from graphlens.selection import Selection, selection_of
lazy from graphlens.trace.runs import latest


def diff(
    sides: Annotated[
        list[str] | None,
        typer.Argument(metavar="[A B]", help="Each a run, RUN@STEP or a script. Default: the last two runs."),
    ] = None,
    kind: Format = TextOrJson.TEXT,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Also draw both graphs as one.")
    ] = None,
    rank: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="The process to look at. Give it twice for one in A and one in B."),
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, metavar="N", help="End scripts after N backward passes.")] = None,
    fail_on: Annotated[
        Level | None, typer.Option(help="Exit with 1 if B has a new finding of this severity, or worse.")
    ] = None,
    select: Select = None,
    ignore: Ignore = None,
) -> None:
    """Compare two runs, two steps, two ranks or two scripts.

    \b
    Example:
      graphlens diff old.py new.py -o diff.svg
      graphlens diff .graphlens/train-1@3 .graphlens/train-1@40
      graphlens diff --rank 0 --rank 1
    """
    selection, ranks = selection_of(select, ignore), rank or []
    if output:
        format_of(output)
    (before, old), (after, current) = (
        _open(name, each, steps, selection)
        for name, each in zip(_two(sides or [], ranks), [*ranks, *ranks, None, None])
    )
    comparison = compare(before, after)
    new, fixed = new_and_fixed(old, current)
    if kind is TextOrJson.JSON:
        common.write(None, data.dumps(data.diff_data(comparison, new, fixed)))
    else:
        show_diff(make_console(sys.stdout), after, comparison, new, fixed)
    if output:
        common.draw(fold(overlay(comparison)), output)
    common.exit_if_failing(new, fail_on)


def _two(sides: list[str], ranks: list[int]) -> list[str]:
    if len(ranks) == 2 and len(sides) < 2:
        return (sides or [str(latest(1)[0])]) * 2
    if len(sides) not in (0, 2) or len(ranks) > 2:
        raise InputError("diff compares two things: give two runs, steps or scripts, or --rank twice")
    for side in sides:  # before either script has run
        if not Path(_split(side)[0]).exists():
            raise InputError(f"no such run or script: {side}")
    return sides or list(map(str, latest(2)))


def _split(side: str) -> tuple[str, int | None]:
    match = re.fullmatch(r"(.*)@(\d+)", side)
    return (match[1] or str(latest(1)[0]), int(match[2])) if match and not Path(side).exists() else (side, None)


def _open(side: str, rank: int | None, steps: int | None, selection: Selection) -> tuple[Subject, list[Finding]]:
    name, index = _split(side)
    folder = Path(name)
    if folder.is_file():
        job = job_for([name])
        job.stdout, job.steps = sys.stderr.fileno(), steps or job.steps
        folder = recording.record(job, selection).folder
    with common.reading(folder) as run:
        process = run.process(rank)
        findings = [each for each in find_all(run, selection) if rank is None or rank in each.ranks]
    step = None if index is None else step_of(process, index)
    return Subject(process, step), [each for each in findings if shows(process, step, each)]
