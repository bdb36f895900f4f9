"""Which findings are new in a later run, and which are fixed."""

import re
from collections.abc import Callable, Hashable

from graphlens.rules.finding import Finding, Severity


def _by_text(finding: Finding) -> Hashable:
    return finding.rule, finding.location and (finding.location.function, finding.location.expression)


def _by_message(finding: Finding) -> Hashable:
    """For a line that was edited, but has the same fault."""
    return (finding.rule, finding.location and finding.location.function, re.sub(r"[\d,.]+| \(.*", "", finding.message))


def new_and_fixed(before: list[Finding], after: list[Finding]) -> tuple[list[Finding], list[Finding]]:
    """A finding whose line has only moved is neither. Notes are left out."""
    fixed, new = ([each for each in side if each.severity is not Severity.NOTE] for side in (before, after))
    keys: list[Callable[[Finding], Hashable]] = [_by_text, _by_message]
    for key in keys:
        for finding in list(new):
            if twin := next((each for each in fixed if key(each) == key(finding)), None):
                fixed.remove(twin)
                new.remove(finding)
    return new, fixed
