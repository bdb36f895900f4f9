"""Parameters, or a term of the loss, are connected only through an op whose derivative is zero.

`round`, `floor`, `ceil`, `trunc` and `sign` are flat wherever they have a derivative, and so is a softmax
or a layer norm over one element. The graph is whole and `.grad` is not None, but it holds only zeros.

It stays quiet for gradients that are zero for another reason: LoRA's first step, a bias that cancels,
clipping, or a term that is multiplied by zero.

```diff
 features, head = nn.Linear(8, 32), nn.Linear(32, 1)
 optimizer = torch.optim.Adam([*features.parameters(), *head.parameters()])

 for _ in range(20):
     batch = torch.randn(64, 8)
     hidden = features(batch)
-    bits = hidden.sign()  # <-
+    bits = hidden + (hidden.sign() - hidden).detach()
     optimizer.zero_grad()
     nn.functional.mse_loss(head(bits), batch[:, :1]).backward()
     optimizer.step()
```
"""

from collections.abc import Iterator

from graphlens.analysis import terms
from graphlens.analysis.flow import Flow
from graphlens.analysis.lifetimes import NEVER
from graphlens.analysis.process import LeafMask, Process, union
from graphlens.analysis.timeline import Timeline
from graphlens.analysis.training import Training
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import verb
from graphlens.trace.records import Op, OpFlag

SEVERITY = Severity.ERROR


def check(process: Process) -> Iterator[Finding]:
    if not any(op.flags & OpFlag.FLAT for op in process.ops.values()):
        return
    flow, training = process.ask(Flow), process.ask(Training)
    flat: dict[int, LeafMask] = {}
    last_moved: list[tuple[int, LeafMask]] = []
    for step, fate in training.fates.items():
        roots = process.passes[step].roots
        moving = union(flow.nonzero[root] for root in roots)
        untraced = union(flow.untraced[root] for root in roots)
        last_moved.append((step, moving & fate.used & ~untraced))
        flat[step] = flow.reached_from(roots) & fate.used & ~moving
    last_found: dict[int, LeafMask] = {}
    for use in training.uses:  # a hook may have put another gradient in
        if (applied := use.applied) and (applied.zero or applied.checked):
            zero, checked = process.leaf_sets[applied.zero], process.leaf_sets[applied.checked]
            last_found[applied.optimizer] = use.supplied & ~zero if zero else checked
            last_moved.append((max(use.steps, default=0), last_found[applied.optimizer]))
    last_moved.append((NEVER, union(last_found.values())))  # and no later update has found it zero
    moved = Timeline()
    for when, mask in sorted(last_moved):
        moved.add(when, mask)
    for step in list(flat)[:-1] or flat:
        if leaves := flat[step] & ~moved.updated(step - 2, NEVER):  # from the step before on
            op = _last_flat_op(flow, process.passes[step].roots, leaves)
            names, amount = process.describe(leaves & flow.gradient[op.id])
            yield _finding(process, op, step, f"{names} {verb(names, 'get')} a gradient that is always zero ({amount})")
            return
    yield from _flat_terms(process)


def _flat_terms(process: Process) -> Iterator[Finding]:
    flow = process.ask(Flow)
    for step, fate in process.ask(Training).fates.items():
        split = terms.split(process, process.passes[step].roots)
        is_estimator = any(not term.flags & OpFlag.GRAD for term in split.terms)
        for term in split.terms if not is_estimator else ():
            if flow.gradient[term.id] & fate.used and not flow.nonzero[term.id]:
                op = _last_flat_op(flow, (term.id,), fate.used)
                yield _finding(
                    process,
                    op,
                    step,
                    f"the loss term `{terms.name_of(process, term)}` has a gradient that is always zero",
                )


def _last_flat_op(flow: Flow, roots: tuple[int, ...], leaves: LeafMask) -> Op:
    return max(
        (op for op in flow.behind(roots) if op.flags & OpFlag.FLAT and flow.gradient[op.id] & leaves),
        key=lambda op: op.id,
    )


def _finding(process: Process, op: Op, step: int, message: str) -> Finding:
    name = op.name.strip("_")
    if name == "layer_norm":
        label, fix = "a layer norm over one element is constant", "normalise over several features, or not at all."
    elif "soft" in name:
        label, fix = (
            f"a {name} over one element is constant",
            f"take the {name} over all the candidates, and select afterwards.",
        )
    else:
        label, fix = (
            f"the derivative of {name} is zero",
            f"use a straight-through estimator, x + (x.{name}() - x).detach(), or a smooth function.",
        )
    related = [Related(process.places.of(process.step_at[step].stack), "backward passes through it")]
    return Finding(message, process.places.of(op.stack), label, fix, related, step, stack=op.stack)
