"""The report of a run, for a terminal."""

import shlex
from collections import Counter
from pathlib import Path

from rich.console import Console

from graphlens.analysis import words
from graphlens.analysis.detachments import detachments
from graphlens.analysis.paths import condensed
from graphlens.analysis.process import Process, union
from graphlens.analysis.reach import Cell, Reach, Term, reach
from graphlens.analysis.run import Run
from graphlens.analysis.stretches import stretches
from graphlens.render.console import say, table
from graphlens.render.diagnostics import show_finding
from graphlens.rules.finding import Finding, Severity

MOST_ROWS = 12
MEMORY_RULES = ("retained-graph", "leaked-history", "wasted-graph", "needless-retain-graph")


def show_report(
    console: Console, run: Run, findings: list[Finding], *, notes: bool = False, picture: Path | None = None
) -> None:
    for finding in findings:
        if notes or finding.severity is not Severity.NOTE:
            show_finding(console, finding, with_ranks=len(run.processes) > 1)
    show_overview(console, run, findings)
    if picture:
        say(console, f"Graph: {picture}")
    if command := _next_command(run, findings, notes):
        say(console, "Next: ", (command, "cyan"))


def show_overview(console: Console, run: Run, findings: list[Finding]) -> None:
    if run.processes and run.process().steps:
        process = run.process()
        _show_steps(console, process)
        if (found := reach(process)).is_interesting:
            show_reach(console, found)
        _show_detachments(console, process)
    for gap in run.gaps:
        say(console, (gap, "yellow"))
    say(console, (_summary(run, findings), "bold"), _coverage(run))


def _show_steps(console: Console, process: Process) -> None:
    found = stretches(process)
    rows = [(each.steps, each.location or "", each.nodes, each.saved, each.largest) for each in found[:MOST_ROWS]]
    more = [(f"{len(found) - MOST_ROWS} more", "", "", "", "")] * (len(found) > MOST_ROWS)
    table(console, ["Steps", "backward at", "nodes", "saved tensors", "largest"], rows + more, numeric=(2, 3))


def show_reach(console: Console, found: Reach, most: int = MOST_ROWS) -> None:
    names = Counter(term.name for term in found.terms)
    headings = [
        term.name + (f" (line {term.location.line})" if names[term.name] > 1 and term.location else "")
        for term in found.terms
    ]
    rows = list(found.rows.items())
    if len(rows) > most:
        alike: dict[tuple[object, ...], list[str]] = {}
        for name, cells in rows:
            alike.setdefault(cells, []).append(name)
        rows = [(words.listed(condensed(group)), found.rows[group[0]]) for group in alike.values()][:most]
    styled = [[name, *map(_styled, cells, found.terms)] for name, cells in rows]
    table(console, ["Gradient from", *headings], styled)


def _styled(cell: Cell, term: Term) -> tuple[str, str]:
    return cell.describe(term), "green" if cell.reached else "yellow" if cell.stopped_at else "dim"


def _show_detachments(console: Console, process: Process) -> None:
    if sites := process.ask(detachments):
        rows = [
            (site.location or "", len(site.uses), words.size(site.freed), words.size(site.held))
            for site in sites[:MOST_ROWS]
        ]
        table(console, ["detach_() at", "earlier uses", "freed", "still held"], rows, numeric=(1, 2, 3))


def _summary(run: Run, findings: list[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    parts = [words.counted(counts[severity], severity.value) for severity in Severity if counts[severity]]
    if counts[Severity.NOTE] == len(findings):
        parts.insert(0, "No errors or warnings")
    return ", ".join(parts) + "."


def _coverage(run: Run) -> str:
    if not run.processes or not run.process().steps:
        return ""
    process = run.process()
    ranks = f" on rank {process.rank} of {len(run.processes)}" * (len(run.processes) > 1)
    state = "; stopped by --steps" if run.launch.stopped else "; not finished" if run.exit_code is None else ""
    if run.exit_code and run.exit_code < 0:
        state = f"; the script was killed by signal {-run.exit_code}"
    return f" {words.counted(len(process.steps), 'step')}{ranks}, {len(process.passes):,} traced{state}."


def _next_command(run: Run, findings: list[Finding], notes: bool) -> str:
    if run.folder is None or not run.processes:
        return ""
    folder = shlex.quote(str(run.folder))
    if not findings or (findings[0].rule in MEMORY_RULES and findings[0].severity is not Severity.NOTE):
        return f"graphlens memory {folder}" if run.process().steps else ""
    worst = findings[0]
    if worst.severity is Severity.NOTE:
        return f"graphlens explain {worst.rule}" if notes else f"graphlens report {folder} --notes"
    process = run.process(worst.ranks[0])
    named = process.names_for(union(cut.leaves for cut in worst.cuts))
    is_known = named and any(leaf.name.startswith(named[0]) for leaf in process.leaves.values())
    return f"graphlens why {shlex.quote(named[0])} {folder}" if is_known else f"graphlens explain {worst.rule}"
