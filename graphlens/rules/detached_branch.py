"""Parameters that should learn feed the loss, but backward does not reach them.

Something between them and the loss drops the history: `.detach()`, `.data`, `.item()`, a trip through
numpy, `torch.tensor(...)`, `no_grad`, an integer result, or a custom Function that returns None. The loss
still falls, because the rest of the model learns around the frozen part.

A leaf should learn if an optimizer that steps holds it, if it is updated by hand, if `autograd.grad` asks
for it, or if backward finds no graph at all. The line blamed is the first cut between leaf and loss.

It stays quiet for teachers and target networks that no gradient updates, for leaves that another loss
trains, and for truncated backpropagation through time.

```diff
 encoder = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 4))
 decoder = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 16))
 optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()])

 for _ in range(20):
     batch = torch.randn(64, 16)
     code = encoder(batch)
-    code = torch.tensor(code.tolist()).round()  # <-
+    code = code + (code.round() - code).detach()
     loss = nn.functional.mse_loss(decoder(code), batch)
     optimizer.zero_grad()
     loss.backward()
     optimizer.step()
```
"""

from collections.abc import Iterator

from graphlens.analysis import words
from graphlens.analysis.cuts import Cause, causes
from graphlens.analysis.flow import Cut, Flow
from graphlens.analysis.process import Process, leaves_in, mask_of
from graphlens.analysis.starvation import dead_ends, is_initialisation, starved, withheld
from graphlens.analysis.training import Training
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import around_cut, fails_here, how_to_trace, lines_of, verb
from graphlens.trace.crashes import CrashKind
from graphlens.trace.records import Crash, OpFlag

SEVERITY = Severity.ERROR


def check(process: Process) -> Iterator[Finding]:
    flow = process.ask(Flow)
    for crash in {each.stack: each for each in process.crashes}.values():
        if crash.kind in (CrashKind.NO_GRAPH, CrashKind.UNUSED_INPUT):
            yield from _explain(process, crash)
    for step, leaves in starved(process).items():
        backward = process.passes[step]
        for cause in causes(process, flow.cuts(backward.roots, leaves, backward.at)):
            if not is_initialisation(process, cause, step):
                yield _finding(process, cause, step)
    for step, cut in dead_ends(process):
        yield _finding(process, causes(process, [cut])[0], step)
    for step, cut in withheld(process):
        finding = _finding(process, Cause(process.places.of(cut.op.stack), [cut]), step)
        finding.label, finding.cuts = "its backward returns None for this input", []
        finding.fix = f"return a gradient for it from {cut.op.name.replace('.apply', '.backward')}."
        yield finding


def _finding(process: Process, cause: Cause, step: int) -> Finding:
    flow, training, places = process.ask(Flow), process.ask(Training), process.places
    names, amount = process.describe(cause.leaves)
    first = max((index for index in training.steps_reaching(cause.leaves) if index < step), default=0) + 1
    when = words.step_range(min(first, step), process.steps[-1].index)
    reached = process.reached_by(process.step_at[step]) & ~cause.leaves
    related = around_cut(process, cause)
    if holder := training.holder_of(cause.leaves):
        related.append(Related(places.of(holder.record.stack), "the optimizer holds these parameters"))
    if reached:
        label = f"backward reaches only {process.describe(reached)[0]}"
        related.append(Related(places.of(process.step_at[step].stack), label))
    fix = f"{cause.advice}."
    if holder and reached and " " not in names:
        fix += f" If {names} is meant to be frozen, call {names}.requires_grad_(False)."
    finding = Finding(
        f"{names} {verb(names, 'get')} no gradient ({amount}, {when})", cause.location, cause.label, fix, related, step
    )
    finding.stack, finding.cuts = cause.op.stack, cause.cuts
    copies = (op.leaf for op in process.ops.values() if op.flags & OpFlag.LEAF and flow.value[op.id] & cause.leaves)
    finding.subjects = {("leaf", leaf) for leaf in (*copies, *leaves_in(cause.leaves))}
    finding.subjects |= lines_of(flow.behind(cut.source.id for cut in cause.cuts))
    if crash := next((each for each in process.crashes if each.kind == CrashKind.UNFINISHED_REDUCTION), None):
        finding.crash, finding.related = crash, [*related, fails_here(process, crash)]
    return finding


def _explain(process: Process, crash: Crash) -> Iterator[Finding]:
    flow, backward = process.ask(Flow), process.passes.get(crash.step)
    cuts: list[Cut] = []
    if backward and not crash.write:
        lost = flow.cut_off(backward.roots, backward.at)
        asked = flow.reached_from(backward.inputs)
        wanted = lost & (asked or process.ask(Training).held)
        cuts = flow.cuts(backward.roots, wanted or (0 if asked else lost), backward.at)
    for cause in causes(process, cuts):
        finding = _finding(process, cause, crash.step)
        finding.crash = crash
        finding.related.append(fails_here(process, crash))
        yield finding
    if not cuts:
        yield _without_a_cut(process, crash)


def _without_a_cut(process: Process, crash: Crash) -> Finding:
    stack, message, label, fix = _diagnose(process, crash)
    related = [fails_here(process, crash)]
    return Finding(message, process.places.of(stack), label, fix, related, crash.step, stack=stack, crash=crash)


def _diagnose(process: Process, crash: Crash) -> tuple[int, str, str, str]:
    """The stack to blame, and the finding's message, label and fix."""
    flow, backward = process.ask(Flow), process.passes.get(crash.step)
    if crash.write:
        cause = Cause(None, left_off=True)
        return crash.write, "the loss has no graph, because gradients are off", cause.label, f"{cause.advice}."
    if backward is None:
        fix = how_to_trace(process, crash.step - 1, crash.step)
        return crash.stack, "this pass does not find the graph that it needs", "it fails here", fix
    if backward.inputs and flow.reached_from(backward.roots):
        used = {op.id for op in flow.behind(backward.roots)}
        unused = next((process.ops[op] for op in backward.inputs if op not in used and op in process.ops), None)
        name = process.leaf_name(unused.leaf if unused else 0)
        message = f"autograd.grad asks for {name}, which the output's graph does not contain"
        if unused and not unused.flags & OpFlag.LEAF:
            fix = "differentiate against the very tensor that went into the output, and index or reshape the result."
            return unused.stack, message, "this is a new tensor, which the output was not computed from", fix
        fix = "make it require a gradient before the output is computed from it, or leave it out of the inputs."
        return crash.stack, message, "asked for here", fix
    if frozen := [op for op in process.ops.values() if op.name == "freeze" and op.id < backward.at]:
        names, _ = process.describe(mask_of(op.leaf for op in frozen))
        message = f"the loss has no graph: {names} was frozen, and nothing else learns"
        return frozen[-1].stack, message, "frozen here", "leave requires_grad on for what should learn."
    fix = "call requires_grad_() on what should get a gradient, before it is used."
    return crash.stack, "nothing that this value was computed from requires a gradient", "there is no graph to run", fix
