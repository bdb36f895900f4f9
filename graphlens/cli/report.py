"""`graphlens report`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from graphlens.cli.options import FailOn, Ignore, Notes, RunFolder, Select
from graphlens.errors import InputError
lazy from graphlens.cli import common
lazy from graphlens.render import ci, data, html
lazy from graphlens.render.console import as_plain_text, make_console
lazy from graphlens.render.terminal import show_report
lazy from graphlens.rules.engine import find_all
lazy from graphlens.selection import selection_of


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    HTML = "html"
    SARIF = "sarif"
    GITHUB = "github"


def report(
    folder: RunFolder = None,
    kind: Annotated[Format, typer.Option("--format")] = Format.TEXT,
    output: Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE", help="Default: stdout.")] = None,
    fail_on: FailOn = None,
    select: Select = None,
    ignore: Ignore = None,
    notes: Notes = False,
) -> None:
    """Show the findings and steps of a stored run, even one that is still going.

    Example: graphlens report --format html -o report.html
    """
    selection = selection_of(select, ignore)
    with common.reading(folder) as run:
        findings = find_all(run, selection)
    listed = [each for each in findings if notes or each.severity != "note"]
    writers = {
        Format.TEXT: lambda: as_plain_text(lambda console: show_report(console, run, findings, notes=notes)),
        Format.JSON: lambda: data.dumps(data.report_data(run, findings)),
        Format.HTML: lambda: html.page(run, findings),
        Format.SARIF: lambda: data.dumps(ci.sarif(listed)),
        Format.GITHUB: lambda: ci.github(listed),
    }
    if kind is Format.TEXT and output is None:
        show_report(make_console(sys.stdout), run, findings, notes=notes)
    elif kind is Format.HTML and output is None and sys.stdout.isatty():
        raise InputError("a page is no use on a terminal; add -o report.html")
    else:
        common.write(output, writers[kind]())
    common.exit_if_failing(findings, fail_on)
