"""A term of the loss changes its value, but trains nothing.

The term was computed from the parameters that this loss updates, and its history was cut on the way. It
shows up in the logged loss, so it looks as if it worked; its weight could be anything.

It stays quiet for cut values that are used as weights, targets, baselines or scales, for straight-through
estimators, and for terms that are multiplied by zero.

```diff
 model = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 1))
 optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

 for _ in range(20):
     batch = torch.randn(64, 8)
     error = nn.functional.mse_loss(model(batch), batch[:, :1])
-    penalty = torch.tensor([p.norm() for p in model.parameters()]).sum()  # <-
+    penalty = torch.stack([p.norm() for p in model.parameters()]).sum()
     optimizer.zero_grad()
     (error + 0.01 * penalty).backward()
     optimizer.step()
```
"""

from collections import Counter
from collections.abc import Iterator

from graphlens.analysis import terms
from graphlens.analysis.cuts import Cause, causes
from graphlens.analysis.flow import Flow
from graphlens.analysis.lifetimes import NEVER
from graphlens.analysis.process import LeafMask, Process, leaves_in
from graphlens.analysis.training import Training
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import around_cut, lines_of
from graphlens.trace.records import Backward, Op

SEVERITY = Severity.ERROR
HIDDEN_BY = ("detached-branch",)


def check(process: Process) -> Iterator[Finding]:
    found: dict[object, Finding] = {}
    times: Counter[object] = Counter()
    last_live: dict[int, int] = {}
    last_dead: dict[object, tuple[int, int]] = {}
    for step, fate in process.ask(Training).fates.items():
        backward = process.passes[step]
        for term, cause in _judge(process, backward, fate.used) if fate.used else ():
            if cause is None:
                last_live[term.stack] = step
                continue
            times[cause.location] += 1
            last_dead[cause.location] = term.stack, step
            if cause.location not in found:
                found[cause.location] = _finding(process, term, cause, backward)
    for key, finding in found.items():
        stack, step = last_dead[key]
        # A term that is switched on after a warm-up, or on some steps only, is cut on purpose.
        if last_live.get(stack, 0) < finding.step and (times[key] > 1 or step == process.steps[-1].index == 1):
            yield finding


def _judge(process: Process, backward: Backward, trained: LeafMask) -> Iterator[tuple[Op, Cause | None]]:
    flow = process.ask(Flow)
    split = terms.split(process, backward.roots, elementwise=True)
    live = [term for term in split.terms if flow.gradient[term.id] & trained]
    yield from ((term, None) for term in live)
    dead = [
        term
        for term in split.terms
        if not flow.gradient[term.id] & trained and flow.fed(term.id, backward.at) & trained
    ]
    if not dead or not live:
        return
    suspects = [(term, causes(process, flow.cuts([term.id], trained, backward.at))) for term in dead[:16]]
    sources = [cut.source.id for _, found in suspects for cause in found for cut in cause.cuts]
    if not split.path.isdisjoint(terms.split(process, sources, elementwise=True).path):
        return  # a value is both added and subtracted: a straight-through estimator
    # A cut value that a live term uses too is a shift or a target, as the maximum in a log-sum-exp is.
    in_live_terms = {
        op.id for op in flow.behind((term.id for term in live), values=True, since=min(sources, default=0))
    }
    # A running total adds the value of a loss that an earlier backward has trained on already.
    trained_on = {source for source in sources if process.ask(_first_uses).get(source, NEVER) < backward.step}
    for term, found in suspects:
        for cause in reversed(found):
            if any(cut.op.id not in in_live_terms and cut.source.id not in trained_on for cut in cause.cuts):
                yield term, cause
                break


def _first_uses(process: Process) -> dict[int, int]:
    """For each loss, the first step that trained on it."""
    used = sorted((step for step, fate in process.ask(Training).fates.items() if fate.used), reverse=True)
    return {root: step for step in used for root in process.passes[step].roots}


def _finding(process: Process, term: Op, cause: Cause, backward: Backward) -> Finding:
    flow = process.ask(Flow)
    names, amount = process.describe(flow.fed(term.id, backward.at) & process.ask(Training).fates[backward.step].used)
    name = terms.name_of(process, term)
    message = f"the loss term `{name}` sends no gradient to {names} ({amount}), which it was computed from"
    related = around_cut(process, cause)
    added = next((user for user in flow.users[term.id] if user.nodes), term)
    related.append(Related(process.places.of(added.stack), "added to the loss as a constant"))
    finding = Finding(message, cause.location, cause.label, f"{cause.advice}.", related, backward.step)
    finding.stack, finding.cuts = cause.op.stack, cause.cuts
    finding.subjects = lines_of(flow.behind(cut.source.id for cut in cause.cuts)) - lines_of(
        flow.behind(backward.roots)
    )
    finding.subjects |= lines_of(cut.source for cut in cause.cuts)
    finding.subjects |= {("leaf", leaf) for leaf in leaves_in(flow.value[term.id])}
    return finding
