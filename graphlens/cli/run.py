"""`graphlens run`."""

import os
import re
import resource
import signal
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from graphlens.cli.options import FailOn, Ignore, Notes, Select
from graphlens.errors import InputError
from graphlens.trace.settings import FOREVER
lazy from graphlens.cli import common, outcome, recording
lazy from graphlens.launch.command import job_for
lazy from graphlens.selection import selection_of


def run(
    command: Annotated[
        list[str], typer.Argument(metavar="SCRIPT [ARGS]...", help="Or, after --, any launcher's command line.")
    ],
    module: Annotated[bool, typer.Option("-m", help="SCRIPT is a module, as for python -m.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to record. Default: a new folder under .graphlens/.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="End the script after N backward passes.")
    ] = None,
    trace: Annotated[
        str | None, typer.Option(metavar="all|FROM:TO", help="Trace these steps too, for lines in them.")
    ] = None,
    eager: Annotated[bool, typer.Option("--eager", help="Turn torch.compile off, to see inside.")] = False,
    fail_on: FailOn = None,
    select: Select = None,
    ignore: Ignore = None,
    notes: Notes = False,
) -> None:
    """Run a script, record every step, report what is wrong and draw the graph.

    Options end at the script's name. The report goes to stderr; the exit code is the script's.

    \b
    Example:
      graphlens run train.py --epochs 3
      graphlens run --steps 20 -- torchrun --nproc-per-node 2 train.py
    """
    selection = selection_of(select, ignore)
    job = job_for(command, is_module=module, is_command=sys.argv[-len(command) - 1 :][0] == "--")
    job.out, job.steps, job.trace, job.eager = out, steps or FOREVER, _steps_to_trace(trace), eager
    supervisor = recording.record(job, selection)
    findings = outcome.report(supervisor, selection, notes)
    _exit_like(supervisor.launch.exit_code or int(common.fails(findings, fail_on)))


def _steps_to_trace(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d*)(:?)(\d*)", ":" if text == "all" else text)
    if match and text:
        first = int(match[1] or 1)
        last = int(match[3] or FOREVER) if match[2] else first
        if first <= last:
            return first, last
    raise InputError(f"--trace takes all, a step or FROM:TO, not {text!r}")


def _exit_like(code: int) -> NoReturn:
    """A script that a signal ended has no exit code to copy, so graphlens ends by the same signal."""
    if code < 0:
        sys.stderr.flush()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    raise typer.Exit(code if code >= 0 else 128 - code)
