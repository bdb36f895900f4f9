"""Runs the rules on a run, and leaves one finding for each cause."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch

from graphlens.analysis.places import Location
from graphlens.analysis.process import Process
from graphlens.analysis.run import Run
from graphlens.errors import DEBUG_VARIABLE
from graphlens.rules import Rule, all_rules, rule_named
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.selection import Selection

COMMENT = re.compile(r"#\s*graphlens:\s*ignore(?:\[([^\]]*)\])?")


def _keeps(selection: Selection, finding: Finding) -> bool:
    file = finding.location.file if finding.location else ""
    by_file = selection.per_file_ignores.items()
    ignored = [*selection.ignore, *(rule for pattern, rules in by_file if _matches(file, pattern) for rule in rules)]
    locations = [finding.location, *(related.location for related in finding.related)]
    return finding.rule not in ignored and not any(_ignores(each, finding.rule) for each in locations)


def _matches(file: str, pattern: str) -> bool:
    return fnmatch(file, pattern) or fnmatch(file, f"*/{pattern}")


def _ignores(location: Location | None, rule: str) -> bool:
    comments = filter(None, map(COMMENT.search, location.source if location else ()))
    return any(comment[1] is None or rule in re.split(r"[\s,]+", comment[1]) for comment in comments)


def find_all(run: Run, selection: Selection | None = None) -> list[Finding]:
    """Errors first. What several ranks find is one finding."""
    selection = selection or Selection()
    merged: dict[tuple[str, Location | None, Severity], Finding] = {}
    for process in run.processes:
        found = list(_check(run, process, selection))
        for finding in [each for each in found if not _explain_by_cause(each, found)]:
            if _keeps(selection, finding):
                ranks = merged.setdefault((finding.rule, finding.location, finding.severity), finding).ranks
                ranks += [process.rank] * (process.rank not in ranks)
    return sorted(
        merged.values(), key=lambda each: (each.severity.rank, each.crash is None, each.location or Location("", 0))
    )


def _check(run: Run, process: Process, selection: Selection) -> Iterator[Finding]:
    for rule in map(rule_named, selection.select or all_rules()):
        try:
            found = list(rule.check(process))
        except Exception as error:  # the other rules' findings are still worth having
            if os.environ.get(DEBUG_VARIABLE):
                raise
            run.gaps.append(f"The rule {rule.name} could not be checked ({type(error).__name__}: {error}).")
            continue
        for finding in found:
            finding.rule, finding.severity = rule.name, _severity(process, rule, finding)
            if library := process.places.in_library(finding.stack):
                finding.related.insert(0, Related(library, "inside this library call"))
            finding.related = [each for each in dict.fromkeys(finding.related) if each.location]
            yield finding


def _severity(process: Process, rule: Rule, finding: Finding) -> Severity:
    if finding.crash:
        return Severity.ERROR if process.is_fatal(finding.crash) else Severity.NOTE
    return Severity.NOTE if finding.is_minor else rule.severity


def _explain_by_cause(symptom: Finding, findings: list[Finding]) -> bool:
    """Whether another finding is the cause of this one. If so, that one takes over the mention of a crash."""
    causes = all_rules()[symptom.rule].hidden_by
    for cause in findings:
        is_candidate = cause.rule in causes or ("*" in causes and cause.rule != symptom.rule)
        if is_candidate and cause.severity != Severity.NOTE and cause.subjects & symptom.subjects:
            if symptom.crash and not cause.crash:
                cause.crash = symptom.crash
                cause.related += symptom.related[-1:]
            return True
    return False
