"""Findings in the forms that CI services read: SARIF 2.1.0 and GitHub's workflow commands."""

from pathlib import PurePath
from urllib.parse import quote

from graphlens import __version__
from graphlens.analysis.places import Location
from graphlens.render.data import Json
from graphlens.render.safe import printable
from graphlens.rules import all_rules
from graphlens.rules.finding import Finding, Severity

GITHUB_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.NOTE: "notice"}


def sarif(findings: list[Finding]) -> Json:
    rules = [
        {
            "id": rule.name,
            "shortDescription": {"text": rule.page.summary},
            "help": {"text": rule.page.text, "markdown": rule.page.text},
            "defaultConfiguration": {"level": rule.severity.value},
        }
        for rule in all_rules().values()
    ]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [
            {
                "tool": {"driver": {"name": "graphlens", "version": __version__, "rules": rules}},
                "results": list(map(_result, findings)),
            }
        ],
    }


def _result(finding: Finding) -> Json:
    related = [
        {"id": number, "message": _message(label), **_physical(location)}
        for number, (location, label) in enumerate(finding.related)
        if location
    ]
    return {
        "ruleId": finding.rule,
        "level": finding.severity.value,
        "message": _message(f"{finding.message}. Fix: {finding.fix}"),
        "locations": [_physical(finding.location)] if finding.location else [],
        "relatedLocations": related,
    }


def _message(text: str) -> Json:
    """Square brackets would start a link."""
    return {"text": text.replace("[", "\\[").replace("]", "\\]")}


def _physical(location: Location) -> Json:
    path = PurePath(location.file)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix())
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": max(location.line, 1)}}}


def github(findings: list[Finding]) -> str:
    return "".join(map(_annotation, findings))


def _annotation(finding: Finding) -> str:
    def escaped(text: str) -> str:
        return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))

    properties = {"file": finding.location.file, "line": str(finding.location.line)} if finding.location else {}
    properties["title"] = f"graphlens {finding.rule}"
    listed = ",".join(
        f"{key}={escaped(value).replace(':', '%3A').replace(',', '%2C')}" for key, value in properties.items()
    )
    lines = [finding.message, *(f"{each.location}: {each.label}" for each in finding.related), f"fix: {finding.fix}"]
    return f"::{GITHUB_LEVELS[finding.severity]} {listed}::{'%0A'.join(map(escaped, lines))}\n"
