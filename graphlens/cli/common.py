"""What several commands do in the same way."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

import typer

from graphlens.analysis.diagram import Diagram
from graphlens.analysis.run import Run
from graphlens.cli.options import Level
from graphlens.config import load_config
from graphlens.errors import InputError
from graphlens.render.console import make_console
from graphlens.render.dot import to_dot
from graphlens.render.layout import LayoutError, format_of, lay_out
from graphlens.rules.finding import Finding, Severity
from graphlens.trace import runs

SLOW_TRACE_BYTES = 4_000_000


@contextlib.contextmanager
def reading(folder: Path | None) -> Iterator[Run]:
    """Shows a spinner for as long as the block takes, if the trace is large."""
    folder = folder or runs.latest(1)[0]
    size = sum(path.stat().st_size for path in folder.glob(f"*{runs.TRACE}"))
    is_slow = size > SLOW_TRACE_BYTES and sys.stderr.isatty()
    with (
        make_console(sys.stderr).status(f"Reading {size / 1e6:.0f} MB of trace")
        if is_slow
        else contextlib.nullcontext()
    ):
        yield Run.read(folder, load_config().user_packages)


def write(output: Path | None, content: str | bytes) -> None:
    data = content.encode() if isinstance(content, str) else content
    if output is None:
        sys.stdout.buffer.write(data)
        return
    try:
        output.write_bytes(data)
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from None


def draw(diagram: Diagram, output: Path) -> None:
    dot = to_dot(diagram)
    try:
        write(output, lay_out(dot, format_of(output)))
    except LayoutError as error:
        source = output.with_suffix(".dot")
        if not source.exists() or runs.is_run(source.parent):
            write(source, dot)
            raise InputError(f"{error}. The graph's source is in {source}") from None
        raise


def fails(findings: list[Finding], level: Level | None) -> bool:
    return level is not None and any(finding.severity.rank <= Severity(level.value).rank for finding in findings)


def exit_if_failing(findings: list[Finding], level: Level | None) -> None:
    if fails(findings, level):
        raise typer.Exit(1)
