"""A finding, shown the way a compiler shows an error."""

from rich.cells import cell_len
from rich.console import Console

from graphlens.analysis import words
from graphlens.analysis.places import Location
from graphlens.render.console import say, text
from graphlens.render.safe import printable
from graphlens.rules.finding import Finding, Severity

STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow", Severity.NOTE: "bold cyan"}
GUTTER = "blue"
MOST_QUOTED_LINES = 4


def show_finding(console: Console, finding: Finding, *, with_ranks: bool = False) -> None:
    style, location = STYLES[finding.severity], finding.location
    ranks = f" [rank{'s' * (len(finding.ranks) > 1)} {words.listed(list(map(str, finding.ranks)), 8)}]" * with_ranks
    say(console, (f"{finding.severity}[{finding.rule}]", style), (f" {finding.message}", "bold"), ranks, hang=2)
    if location:
        say(console, ("--> ", GUTTER), location, f" in {location.function}" * bool(location.function), indent=2)
        _quote(console, location, finding.label, style)
    width = max((len(str(each.location)) for each in finding.related if len(str(each.location)) < 40), default=0)
    for related, label in finding.related:
        say(console, ("--> ", GUTTER), str(related).ljust(width), f"   {label}", indent=2, hang=4)
    say(console, ("fix: ", "bold green"), finding.fix, indent=2, hang=5)
    console.print()


def _quote(console: Console, location: Location, label: str, style: str) -> None:
    lines = location.source[:MOST_QUOTED_LINES]
    if not lines:
        say(console, (label, style), indent=6)
        return
    margin = min(len(line) - len(line.lstrip()) for line in lines if line.strip()) if any(lines) else 0
    digits = len(str(location.line + len(lines) - 1))
    blank = (f"{' ' * max(digits, 2)} | ", GUTTER)

    def shown(part: str) -> str:
        return printable(part.expandtabs(4))

    console.print(text((blank[0].rstrip(), GUTTER)))
    for offset, line in enumerate(lines):
        console.print(
            text((f"{location.line + offset:>{max(digits, 2)}} | ", GUTTER), shown(line[margin:])), soft_wrap=True
        )
        if offset == 0:
            start, end = location.columns or (margin, len(line))
            before = cell_len(shown(line[margin:start]))
            carets = " " * before + "^" * max(cell_len(shown(line[margin:end])) - before, 1)
            fits = len(blank[0]) + len(carets) + len(label) < console.width
            console.print(text(blank, (carets + f" {label}" * fits, style)), soft_wrap=True)
            if not fits:
                indent = max(min(before, console.width - len(blank[0]) - len(label)), 0)
                console.print(text(blank, (" " * indent + label, style)), soft_wrap=True)
