"""Results as JSON. docs/formats.md lists the keys."""

from typing import Any

import msgspec

from graphlens.analysis.comparison import Comparison
from graphlens.analysis.detachments import detachments
from graphlens.analysis.places import Location
from graphlens.analysis.process import Process
from graphlens.analysis.reach import reach
from graphlens.analysis.run import Run
from graphlens.rules.finding import Finding
from graphlens.trace.records import FORMAT, Step, StepFlag

Json = dict[str, Any]


class StepSummary(msgspec.Struct, gc=False):
    index: int
    rank: int
    location: Any
    nodes: int
    saved_bytes: int
    parameter_bytes: int
    devices: dict[str, int]
    history_nodes: int
    history_bytes: int
    alive_graphs: int
    traced: bool
    at_least: bool
    approximate: bool


def dumps(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode() + "\n"


def location_data(location: Location | None) -> Json | None:
    return {"file": location.file, "line": location.line} if location else None


def finding_data(finding: Finding) -> Json:
    return {
        "rule": finding.rule,
        "severity": finding.severity.value,
        "message": finding.message,
        "fix": finding.fix,
        "location": location_data(finding.location),
        "label": finding.label,
        "related": [{**(location_data(each.location) or {}), "label": each.label} for each in finding.related],
        "ranks": finding.ranks,
    }


def summarise(step: Step, rank: int, location: object) -> StepSummary:
    return StepSummary(
        step.index,
        rank,
        location,
        step.nodes,
        step.saved_bytes,
        step.parameter_bytes,
        step.devices or {"cpu": step.saved_bytes},
        step.old_nodes,
        step.old_bytes,
        step.alive,
        bool(step.flags & StepFlag.TRACED),
        bool(step.flags & StepFlag.HIDES_TENSORS),
        bool(step.flags & StepFlag.APPROXIMATE),
    )


def _steps(process: Process) -> list[StepSummary]:
    locations = {stack: location_data(process.places.of(stack)) for stack in process.series}
    return [summarise(step, process.rank, locations[step.stack]) for step in process.steps]


def _tables(process: Process) -> Json:
    found = reach(process)
    cells = {
        name: [{"reached": cell.reached, "stopped_at": location_data(cell.stopped_at)} for cell in row]
        for name, row in found.rows.items()
    }
    return {
        "reach": {"terms": [term.name for term in found.terms], "modules": cells},
        "detach_": [
            {
                "location": location_data(site.location),
                "earlier_uses": len(site.uses),
                "freed_bytes": site.freed,
                "held_bytes": site.held,
            }
            for site in process.ask(detachments)
        ],
    }


def report_data(run: Run, findings: list[Finding]) -> Json:
    return {
        "format": FORMAT,
        "exit_code": run.exit_code,
        "findings": list(map(finding_data, findings)),
        "not_observed": run.gaps,
        **(_tables(run.process()) if run.processes else {}),
        "steps": [step for process in run.processes for step in _steps(process)],
    }


def diff_data(comparison: Comparison, new: list[Finding], fixed: list[Finding]) -> Json:
    return {
        "findings": {"new": list(map(finding_data, new)), "fixed": list(map(finding_data, fixed))},
        "gradient": {"gained": comparison.gained, "lost": comparison.lost},
        "nodes": {"added": comparison.added, "removed": comparison.removed, "rewired": comparison.rewired},
        "saved_bytes": dict(zip(("before", "after"), comparison.saved_bytes)),
        "modules": {
            name: {"before": old, "after": new} for name, (old, new) in comparison.by_module.items() if old != new
        },
        "changes": [] if comparison.unrelated else comparison.changes,
        "unrelated": comparison.unrelated,
    }
