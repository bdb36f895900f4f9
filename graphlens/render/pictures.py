"""Chooses the step to draw, and what the findings add to it."""

from graphlens.analysis.diagram import Diagram, Note
from graphlens.analysis.graphs import similar_graph
from graphlens.analysis.process import Process
from graphlens.analysis.run import Run, step_of
from graphlens.analysis.sketch import Mark, Sketch
from graphlens.rules.finding import Finding, Severity
from graphlens.trace.records import Step, StepFlag

MOST_MARKS = 4


def typical_step(process: Process) -> Step | None:
    """The one that saves most, among the traced ones if there are any."""
    described = [step for step in process.steps if step.graph] or process.steps
    return max(described, key=lambda step: (step.flags & StepFlag.TRACED, step.saved_bytes, step.nodes), default=None)


def loud(findings: list[Finding], process: Process) -> list[Finding]:
    return [each for each in findings if each.severity is not Severity.NOTE and process.rank in each.ranks]


def diagram_of_run(run: Run, findings: list[Finding], step: int | None = None, rank: int | None = None) -> Diagram:
    if not run.processes and step is None:
        return Diagram("No backward pass", remark=" ".join(run.gaps))
    process = run.process(findings[0].ranks[0] if rank is None and findings else rank)
    own = loud(findings, process)
    if step is not None:
        return diagram_of_step(process, step_of(process, step), own)
    return diagram_of_step(process, step_for(process, own[0]) if own else typical_step(process), own)


def step_for(process: Process, finding: Finding) -> Step | None:
    return process.step_at.get(finding.step) or typical_step(process)


def diagram_of_step(process: Process, step: Step | None, findings: list[Finding]) -> Diagram:
    marks = [_mark(finding) for finding in findings if shows(process, step, finding)][:MOST_MARKS]
    diagram = Sketch(process, step, marks).diagram
    if step and similar_graph(process, step) is None:
        diagram.remark = (
            f"Only this step's totals were recorded. To draw it, run: {process.trace_command(step.index, step.index)}"
        )
    return diagram


def shows(process: Process, step: Step | None, finding: Finding) -> bool:
    """Whether a step is like the one in which the finding was made."""
    own = process.step_at.get(finding.step)
    if step is None or own is None or own is step:
        return True
    return (
        own.stack == step.stack
        and not finding.crash
        and (own.structure == step.structure or bool(own.old_nodes and step.old_nodes))
    )


def _mark(finding: Finding) -> Mark:
    where = f"{finding.location}\n" if finding.location else ""
    note = Note(
        f"{finding.severity}[{finding.rule}] {finding.message}",
        where + (finding.caption or finding.label),
        finding.severity is Severity.ERROR,
    )
    return Mark(note, finding.stack, finding.cuts, finding.leaves, finding.ops, finding.pile)
