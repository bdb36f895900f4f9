"""The rules. Each module here that has a SEVERITY is one: its docstring is its page, and `check` finds the faults."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

from graphlens.analysis.process import Process
from graphlens.errors import unknown
from graphlens.rules.finding import Finding, Severity
from graphlens.rules.pages import BLAME, Page


@dataclass(frozen=True)
class Rule:
    name: str
    severity: Severity
    page: Page
    check: Callable[[Process], Iterable[Finding]]
    hidden_by: tuple[str, ...]
    """The rules for causes of which this one may be a symptom. "*" stands for all."""

    @property
    def manual(self) -> str:
        key = (
            f"Lines with `-` are the fault and lines with `+` mend it. `{BLAME.strip()}` marks the line that is blamed."
        )
        return f"# {self.name} ({self.severity})\n\n" + self.page.text.replace("```diff", f"{key}\n\n```diff")


@cache
def all_rules() -> dict[str, Rule]:
    modules = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    rules = [
        Rule(name, module.SEVERITY, Page(module.__doc__ or ""), module.check, getattr(module, "HIDDEN_BY", ()))
        for module in modules
        if hasattr(module, "SEVERITY") and (name := module.__name__.rpartition(".")[2].replace("_", "-"))
    ]
    return {rule.name: rule for rule in rules}


def rule_named(name: str) -> Rule:
    if name not in all_rules():
        raise unknown("rule", name, all_rules())
    return all_rules()[name]
