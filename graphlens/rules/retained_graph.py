"""Graphs that are finished with pile up, because something still refers to them.

A tensor that is stored in a list, added to a running total or kept on a module holds every node behind it.
After an ordinary backward those nodes have given up their saved tensors, so the leak is slow; a graph
that backward never ran through keeps them all. graphlens names the variable that holds them.

It stays quiet for the last loss, and for graphs that a later backward uses.

```diff
 model = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 1))
 optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
 history = {"loss": []}

 for _ in range(100):
     batch = torch.randn(64, 8)
     loss = nn.functional.mse_loss(model(batch), batch[:, :1])
     optimizer.zero_grad()
     loss.backward()
     optimizer.step()
-    history["loss"].append(loss)  # <-
+    history["loss"].append(loss.item())
```
"""

import re
from collections import Counter
from collections.abc import Iterator

from graphlens.analysis import words
from graphlens.analysis.flow import Flow
from graphlens.analysis.lifetimes import Lifetimes, saved_bytes
from graphlens.analysis.piles import SMALLEST_PILE, Pile, largest_excess, traced_pile
from graphlens.analysis.process import Process
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import lines_of
from graphlens.trace.records import Holder, Op, OpFlag, Step

SEVERITY = Severity.WARNING
HIDDEN_BY = ("discarded-detach", "leaked-history", "detached-branch", "dead-loss-term")


def check(process: Process) -> Iterator[Finding]:
    pile = traced_pile(process)
    excess, peak = largest_excess(process)
    if excess < SMALLEST_PILE + 2 * len(process.series) and not pile:  # each series may keep its last loss or two
        return
    piled = {op.stack for op in pile.ops} if pile else set()
    holders = {holder.path: holder for holder in process.all(Holder) if _holds(process, holder, piled, excess)}
    for holder in holders.values():
        tip = next((process.ops[op] for op in holder.ops if op in process.ops), None)
        yield _finding(process, pile, excess, peak, holder, tip)
    if not holders:
        tips = pile.tips if pile else []
        stack = Counter(op.stack for op in reversed(tips)).most_common(1)[0][0] if tips else 0
        yield _finding(process, pile, excess, peak, None, next((op for op in tips if op.stack == stack), None))


def _holds(process: Process, holder: Holder, piled: set[int], excess: int) -> bool:
    stacks = {process.ops[op].stack for op in holder.ops if op in process.ops}
    return (
        bool(stacks & piled) if stacks and piled else excess >= SMALLEST_PILE and len(holder.steps) >= SMALLEST_PILE - 1
    )


def _finding(
    process: Process, pile: Pile | None, excess: int, peak: Step | None, holder: Holder | None, tip: Op | None
) -> Finding:
    places = process.places
    if pile and tip:
        stacks = {op.stack for op in process.ask(Flow).behind([tip.id])}
        ops = [op for op in pile.ops if op.stack in stacks] or pile.ops
        nodes = round(sum(op.nodes for op in ops) / pile.graphs)
        size = saved_bytes(op for op in ops if not process.ask(Lifetimes).is_freed(op)) // pile.graphs
    else:
        ops, nodes, size = [], peak.nodes if peak else 0, peak.alive_bytes // excess if peak else 0
    each = f"about {words.counted(max(nodes, 1), 'node')}" + (
        f" and {words.size(size)} of saved tensors" if size else ""
    )
    if pile and pile.graphs > excess + 1:
        message = f"finished graphs pile up: at least {pile.graphs} were alive at once ({each} each)"
    else:
        message = f"the graphs of {excess:,} finished steps are still alive ({each} each)"
    stack = (holder and holder.stack) or (tip.stack if tip else peak.stack if peak else 0)
    location = places.of(stack)
    related = (
        [Related(places.of(tip.stack), "the tensor is made here")] if tip and places.of(tip.stack) != location else []
    )
    if holder:
        label, fix = f"held by {holder.path}", _what_to_store(location.expression if location else "", tip)
    else:
        label, fix = ("no variable leads to these graphs, so a cycle or a hook holds them", _break_the_cycle(tip))
    finding = Finding(message, location, label, fix, related, stack=tip.stack if tip else 0)
    traced = [step for step in process.passes if process.step_at[step].alive]
    finding.step = max(traced, key=lambda step: process.step_at[step].alive, default=0)
    finding.subjects = lines_of(ops) | (set() if ops else {"history"})
    finding.pile = f"{max(excess, pile.graphs if pile else 0):,} finished graphs, still alive"
    if tip and tip.id not in process.ask(Lifetimes).walks:
        branch = next((each for each in process.ask(Lifetimes).branches if tip in each.ops), None)
        finding.ops = sorted(branch.ops, key=lambda op: op.id) if branch else []
        finding.step = next(
            (
                step
                for step, each in process.passes.items()
                if set(each.ops) & {arg for op in finding.ops for arg in op.args}
            ),
            finding.step,
        )
    if holder:
        finding.message += f", held by {holder.path}"
        finding.label = "stored here with its history" if holder.stack else "made here"
    return finding


def _what_to_store(statement: str, tip: Op | None) -> str:
    match = re.search(r"(?:\.\w+\(|[-+]?= )([A-Za-z_][\w.]*)\)?$", statement)
    name = match[1] if match else "the tensor's "
    return f"store {name}.detach()" + (f", or {name}.item()." if tip is None or not tip.shape else ".")


def _break_the_cycle(tip: Op | None) -> str:
    if tip and tip.flags & OpFlag.GRADIENT:
        return (
            "backward(create_graph=True) ties each leaf to its gradient: use torch.autograd.grad, or set .grad to None."
        )
    if tip and tip.flags & OpFlag.FUNCTION:
        return "keep tensors with ctx.save_for_backward, not as attributes of ctx."
    if tip and tip.flags & OpFlag.WRITE:
        return "write it out of place, or under no_grad: this node has saved the very tensor that it belongs to."
    return "detach this result before it is kept, or compute it under no_grad."
