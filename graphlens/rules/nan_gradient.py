"""An update uses a gradient that is NaN or infinite.

One such update ruins the weights for good, and from then on everything is NaN. graphlens blames the forward
line of the op whose backward first yields it or, where the loss itself is NaN, of the op that first made one.

It stays quiet for the steps that `GradScaler` skips.

```diff
 points = nn.Parameter(torch.randn(16, 2))
 optimizer = torch.optim.SGD([points], lr=0.01)

 for _ in range(20):
     squares = (points[:, None] - points[None]).square().sum(-1)
-    distances = squares.sqrt()  # <-
+    distances = (squares + 1e-12).sqrt()
     optimizer.zero_grad()
     (distances - 1).square().mean().backward()
     optimizer.step()
```
"""

from collections.abc import Iterator

from graphlens.analysis.flow import Flow
from graphlens.analysis.graphs import forward_name, inputs_first, op_name, similar_graph, stack_of_node
from graphlens.analysis.process import LeafMask, Process, mask_of, union
from graphlens.analysis.training import Training
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import how_to_trace
from graphlens.trace.records import Graph, NonFinite, OpFlag, Step, StepFlag

SEVERITY = Severity.ERROR
FIX = (
    "keep its input away from where it, or its derivative, is undefined: add an epsilon, clamp, or mask before the op."
)


def check(process: Process) -> Iterator[Finding]:
    records = {each.step: each for each in process.all(NonFinite)}
    evidence = list(_evidence(process, records))
    if not evidence:
        return
    steps, leaves = min(evidence, key=lambda found: found[0][-1])
    names, amount = process.describe(leaves)
    message = f"the gradient of {names} is NaN or infinite ({amount}, from step {steps[-1]})"
    for step in filter(None, map(process.step_at.get, steps)):
        if step.index in records and (culprit := _culprit(process, step, records[step.index], leaves)):
            stack, label = culprit
            related = [Related(process.places.of(step.stack), "backward passes it on")]
            yield Finding(message, process.places.of(stack), label, FIX, related, step.index, stack=stack)
            return
    yield _unobserved(process, steps[0], process.step_at.get(steps[-1], process.steps[0]), leaves, message)


def _evidence(process: Process, records: dict[int, NonFinite]) -> Iterator[tuple[list[int], LeafMask]]:
    """Steps whose gradients went into an update although they were not finite."""
    training = process.ask(Training)
    for use in training.uses:
        if use.applied and use.applied.nonfinite and use.steps:
            yield sorted(use.steps), process.leaf_sets[use.applied.nonfinite]
    for record in records.values():
        spoiled = mask_of(record.spoiled) & training.learning
        if spoiled and record.step > 1:
            yield list(range(_start_of_last_round(process, record.step, spoiled), record.step)), spoiled
        elif (step := process.step_at.get(record.step)) and step.flags & StepFlag.NONFINITE_LOSS:
            later = process.series[step.stack][-1]
            stays = later.index > step.index and later.flags & StepFlag.NONFINITE_LOSS
            if stays and record.backward and training.has_update_between(step.index, step.index + 1):
                yield [step.index], process.reached_by(step) & training.learning


def _start_of_last_round(process: Process, step: int, leaves: LeafMask) -> int:
    """The first step whose gradient may have gone into the last update of the leaves before `step`."""
    holder = process.ask(Training).holder_of(leaves)
    updates = sorted({0, *(update.after for update in holder.updates if update.after < step)}) if holder else []
    return max(min([step - len(process.series), *(after + 1 for after in updates[-2:-1])]), 1)


def _culprit(process: Process, step: Step, record: NonFinite, leaves: LeafMask) -> tuple[int, str] | None:
    if record.forward and step.index in process.passes:
        behind = {op.id for op in process.ask(Flow).behind(process.passes[step.index].roots, values=True)}
        if op := next((process.ops[op] for op in record.forward if op in behind), None):
            return op.stack, f"{op_name(op.name)} is the first to make a value that is not finite"
    graph = similar_graph(process, step)
    if graph is None:
        return None
    if stack := stack_of_node(process, step, record.forward_node):
        return stack, "a NaN first shows here"
    reach = _leaves_behind(graph)
    for position in record.backward:
        if reach[position] & leaves and (stack := stack_of_node(process, step, position)):
            return stack, f"the backward of {forward_name(graph.nodes[position])} is the first to yield it"
    return None


def _leaves_behind(graph: Graph) -> list[LeafMask]:
    reach = [0] * len(graph.nodes)
    for position in inputs_first(graph):
        node = graph.nodes[position]
        reach[position] = mask_of([node.leaf]) | union(reach[child] for child in node.inputs)
    return reach


def _unobserved(process: Process, first: int, step: Step, leaves: LeafMask, message: str) -> Finding:
    """All that is known is which leaves were spoiled, and which risky ops lead to just those."""
    graph = similar_graph(process, step)
    singular = {op.stack for op in process.ops.values() if op.flags & OpFlag.SINGULAR}
    suspects = {}
    for node, reach in zip(graph.nodes, _leaves_behind(graph)) if graph else ():
        if node.stack in singular and reach and not reach & ~leaves:
            suspects[process.places.of(node.stack)] = node
    related = [
        Related(location, f"{forward_name(node)} can yield one") for location, node in list(suspects.items())[:4]
    ]
    is_traced = first in process.passes and step.index in process.passes
    fix = FIX if is_traced else how_to_trace(process, first, step.index + 1)
    if len(suspects) == 1:
        ((location, node),) = suspects.items()
        return Finding(
            message, location, f"{forward_name(node)} is the likely source", fix, [], step.index, stack=node.stack
        )
    when = f"step {first}" if first == step.index else f"one of steps {first}-{step.index}"
    return Finding(message, process.places.of(step.stack), f"it arose in {when}", fix, related, step.index)
