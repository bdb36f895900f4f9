"""`graphlens explain`."""

import sys
from typing import Annotated

import typer
lazy from rich.markdown import Markdown

lazy from graphlens.render.console import make_console, table
lazy from graphlens.rules import all_rules, rule_named


def explain(
    rule: Annotated[str | None, typer.Argument(metavar="[RULE]", help="Default: list them all.")] = None,
) -> None:
    """Show a rule's page, or list the rules.

    Example: graphlens explain leaked-history
    """
    console = make_console(sys.stdout)
    if rule is None:
        table(
            console,
            ["Rule", "severity", "what it finds"],
            [(each.name, each.severity, each.page.summary) for each in all_rules().values()],
        )
    elif console.is_terminal:
        console.print(Markdown(rule_named(rule).manual, code_theme="ansi_dark"), width=min(console.width, 100))
    else:
        print(rule_named(rule).manual, end="")
