"""Graphs that are finished with pile up, because something still refers to them.

A tensor that is stored in a list, written into a buffer, added to a running total or kept on a module holds every
node behind it. After an ordinary backward those nodes have given up their saved tensors, so the leak is slow;
a graph that backward never ran through keeps them all. graphlens names the variable that holds them.

It stays quiet for the last loss, also if each of up to 64 models or tasks keeps its own; for one copy or norm of
each parameter; for graphs that a later backward uses; and for those left over when an epoch ends before their backward
is due.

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
from graphlens.analysis.piles import SMALLEST_PILE, Pile, has_levelled_off, largest_excess, traced_pile
from graphlens.analysis.process import Process
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import lines_of
from graphlens.trace.records import Holder, Op, OpFlag, Step

SEVERITY = Severity.WARNING
HIDDEN_BY = ("discarded-detach", "leaked-history", "detached-branch", "dead-loss-term")


def check(process: Process) -> Iterator[Finding]:
    are_last_values = has_levelled_off(process) and not any(_is_added_to(process, each) for each in process.all(Holder))
    pile = traced_pile(process, of_steps=not are_last_values)
    excess, peak = (0, None) if are_last_values else largest_excess(process)
    if excess < SMALLEST_PILE + 2 * len(process.series) and not pile:  # each series may keep its last loss or two
        return
    piled = {op.stack for op in pile.ops} if pile else set()
    holders = {holder.path: holder for holder in process.all(Holder) if _holds(process, holder, piled, excess)}
    most = max((holder.graphs for holder in holders.values()), default=0)
    growing = [each for each in holders.values() if each.stack or 2 * each.graphs > most]  # others keep last values
    for holder, *others in _by_graphs(process, growing):
        tip = next((process.ops[op] for op in holder.ops if op in process.ops), None)
        finding = _finding(process, pile, excess, peak, holder, tip)
        stores = ((other.path, process.places.of(other.stack)) for other in others)
        finding.related += [Related(at, f"{path} holds them too") for path, at in stores if at != finding.location]
        yield finding
    if not holders:
        tips = pile.tips if pile else []
        stack = Counter(op.stack for op in reversed(tips)).most_common(1)[0][0] if tips else 0
        yield _finding(process, pile, excess, peak, None, next((op for op in tips if op.stack == stack), None))


def _is_added_to(process: Process, holder: Holder) -> bool:
    """By a call, as a queue is. An assignment replaces the graph that was there."""
    location = process.places.of(holder.stack)
    return location is not None and "(" in location.expression.partition("=")[0]


def _by_graphs(process: Process, holders: list[Holder]) -> list[list[Holder]]:
    """Those that hold parts of the same graphs are one cause. The first of each group has the best claim."""
    groups: list[tuple[set[object], list[Holder]]] = []
    for holder in sorted(holders, key=lambda each: (bool(each.stack), each.graphs, max(each.ops, default=0)))[::-1]:
        behind = process.ask(Flow).behind([op for op in holder.ops if op in process.ops])
        parts = {*holder.steps, *(("made at", op.stack) for op in behind if op.nodes)}
        group = next((members for held, members in groups if held & parts), None)
        if group:
            group.append(holder)
        else:
            groups.append((parts, [holder]))
    return [members for _, members in groups]


def _holds(process: Process, holder: Holder, piled: set[int], excess: int) -> bool:
    stacks = {process.ops[op].stack for op in holder.ops if op in process.ops}
    if stacks and piled:
        return bool(stacks & piled)
    return excess >= SMALLEST_PILE and len(holder.steps) >= SMALLEST_PILE - 1


def _finding(
    process: Process, pile: Pile | None, excess: int, peak: Step | None, holder: Holder | None, tip: Op | None
) -> Finding:
    ops, each = _one_graph(process, pile, tip, peak)
    if pile and pile.graphs > excess + 1:
        message = f"finished graphs pile up: at least {pile.graphs} were alive at once ({each})"
    else:
        message = f"the graphs of {excess:,} finished steps are still alive ({each})"
    made_at = tip.stack if tip else 0
    location = process.places.of((holder and holder.stack) or made_at or (peak.stack if peak else 0))
    if holder:
        message += f", held by {holder.path}"
        label = "stored here with its history" if holder.stack else "made here"
        fix = _what_to_store(location.expression if location else "", tip)
    else:
        label, fix = "no variable was found that holds them, so a cycle or a hook may", _break_the_cycle(tip)
    related = [Related(made, "the tensor is made here") for made in {process.places.of(made_at)} - {location}]
    finding = Finding(message, location, label, fix, related, stack=made_at)
    finding.subjects = lines_of(ops) or {"history"}
    finding.pile = f"{max(excess, pile.graphs if pile else 0):,} finished graphs, still alive"
    finding.step, finding.ops = _what_to_draw(process, tip)
    return finding


def _one_graph(process: Process, pile: Pile | None, tip: Op | None, peak: Step | None) -> tuple[list[Op], str]:
    """The pile's ops that are behind the tip, and what each graph in it holds."""
    ops: list[Op] = []
    if pile and tip:
        stacks = {op.stack for op in process.ask(Flow).behind([tip.id])}
        ops = [op for op in pile.ops if op.stack in stacks] or pile.ops
        nodes = round(sum(op.nodes for op in ops) / pile.graphs)
        size = saved_bytes(op for op in ops if not process.ask(Lifetimes).is_freed(op)) // pile.graphs
    else:
        nodes, size = (peak.nodes, peak.alive_bytes // max(peak.alive, 1)) if peak else (0, 0)
    tensors = f" and {words.size(size)} of saved tensors" if size else ""
    return ops, f"about {words.counted(max(nodes, 1), 'node')}{tensors} each"


def _what_to_draw(process: Process, tip: Op | None) -> tuple[int, list[Op]]:
    """A step and, if no step walks the tip, its branch."""
    branch = next((each for each in process.ask(Lifetimes).branches if tip in each.ops), None)
    ops = sorted(branch.ops, key=lambda op: op.id) if branch else []
    sources = {arg for op in ops for arg in op.args}
    beside = (step for step, each in process.passes.items() if not sources.isdisjoint(each.ops))
    return next(beside, max(process.passes, key=lambda step: process.step_at[step].alive, default=0)), ops


def _what_to_store(statement: str, tip: Op | None) -> str:
    match = re.search(r"(?:\.\w+\(|[-+]?= )([A-Za-z_][\w.]*)\)?$", statement)
    if not match and tip and tip.flags & OpFlag.WRITE:
        return "make this write under no_grad, or from detached values."
    name = match[1] if match else "its "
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
