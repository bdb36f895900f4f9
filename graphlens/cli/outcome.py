"""The report and the picture that end a run."""

import contextlib
import os
import sys

from graphlens.analysis.folding import fold
from graphlens.analysis.run import Run
from graphlens.cli import common
from graphlens.errors import DEBUG_VARIABLE, InputError
from graphlens.launch.supervisor import Supervisor
from graphlens.render.console import make_console, say
from graphlens.render.pictures import diagram_of_run
from graphlens.render.terminal import show_report
from graphlens.rules.engine import find_all
from graphlens.rules.finding import Finding
from graphlens.selection import Selection
from graphlens.trace.runs import PICTURES


def report(supervisor: Supervisor, selection: Selection, notes: bool) -> list[Finding]:
    """Whatever goes wrong here, the script's exit code stands."""
    console = make_console(sys.stderr)
    try:
        with common.reading(supervisor.folder) as run:
            if len(run.stored.launches) == 1:  # on a full disk, its last state is not stored
                run.stored.launches[0] = run.launch = supervisor.launch
            findings = find_all(run, selection)
            drawn = _draw(run, findings)
        console.print()
        show_report(console, run, findings, notes=notes, picture=supervisor.folder / PICTURES[0] if drawn else None)
    except Exception as error:
        if os.environ.get(DEBUG_VARIABLE):
            raise
        with contextlib.suppress(OSError):
            say(console, f"graphlens: no report for {supervisor.folder}: {error}")
        return []
    return findings


def _draw(run: Run, findings: list[Finding]) -> bool:
    try:
        if run.folder:
            common.draw(fold(diagram_of_run(run, findings)), run.folder / PICTURES[0])
    except (InputError, LookupError) as error:
        if os.environ.get(DEBUG_VARIABLE) and not isinstance(error, InputError):
            raise
        run.gaps.append(f"No picture: {error}.")
        return False
    return True
