"""A parameter gets gradients that no update uses.

It is missing from the optimizer, was replaced after the optimizer was built, is built anew in every
forward pass, or belongs to a target network that lacks a `no_grad`. It keeps its first values for good.

It stays quiet for inputs that are differentiated against and for updates made by hand. A fixed network
that the gradient only passes through, in eval mode or on the way to an input, is only a note.

```diff
 body, head = nn.Linear(8, 32), nn.Linear(32, 1)
-optimizer = torch.optim.Adam(body.parameters())  # <-
+optimizer = torch.optim.Adam([*body.parameters(), *head.parameters()])

 for _ in range(20):
     batch = torch.randn(64, 8)
     optimizer.zero_grad()
     nn.functional.mse_loss(head(body(batch).relu()), batch[:, :1]).backward()
     optimizer.step()
```
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from graphlens.analysis import words
from graphlens.analysis.flow import Flow
from graphlens.analysis.process import LeafMask, Process, leaves_in, mask_of, union
from graphlens.analysis.training import Training
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.rules.phrases import verb
from graphlens.trace.records import Compiled, Moved, OpFlag, StepFlag

SEVERITY = Severity.ERROR
HIDDEN_BY = ("detached-branch",)
STEPS_WITHOUT_AN_UPDATE = 8
REPLACED_AFTER = 16


def check(process: Process) -> Iterator[Finding]:
    training = process.ask(Training)
    graded = {
        step: process.reached_by(process.step_at[step]) & ~mask_of(process.passes[step].empty) & ~training.learning
        for step in training.fates
        if process.step_at[step].flags & (StepFlag.ACCUMULATES | StepFlag.FAILED) == StepFlag.ACCUMULATES
    }
    if not any(graded.values()):
        return
    excused = _excused(process)
    idle = union(graded.values()) & training.held & ~excused
    is_whole = process.ended_normally and not process.all(Compiled)  # a compiled optimizer steps unseen
    if idle and is_whole and len(process.steps) >= STEPS_WITHOUT_AN_UPDATE:
        yield _never_stepped(process, idle)
    beside_training = {
        step: leaves & ~excused & ~training.held
        for step, leaves in graded.items()
        if training.fates[step].used or step in training.before_empty_update
    }
    times = Counter(leaf for leaves in beside_training.values() for leaf in leaves_in(leaves))
    fresh: dict[int, set[int]] = defaultdict(set)
    for step, leaves in beside_training.items():
        for leaf in leaves_in(leaves):
            if times[leaf] == 1 and process.leaves[leaf].parameter and process.leaves[leaf].stack:
                fresh[process.leaves[leaf].stack].add(step)
    for stack, steps in fresh.items():
        if len(steps) > 1:
            made = mask_of(leaf for leaf in times if process.leaves[leaf].stack == stack)
            yield _rebuilt(process, stack, made, beside_training[min(steps)] & made, min(steps))
    if lasting := mask_of(leaf for leaf, count in times.items() if count > 1):
        step = next(step for step, leaves in beside_training.items() if leaves & lasting)
        fixed = _passed_through(process, lasting, training.fates[step].used)
        yield from (
            _left_out(process, leaves, step, minor)
            for leaves, minor in ((lasting & ~fixed, False), (fixed, True))
            if leaves
        )


def _excused(process: Process) -> LeafMask:
    """Leaves whose gradient the program has a use for, and inputs."""
    ops, flow = process.ops, process.ask(Flow)
    plain = mask_of(process.leaves) & ~process.parameters
    read = union(flow.from_gradient.values())
    asked = mask_of(ops[op].leaf for each in process.passes.values() for op in each.inputs if op in ops)
    given = mask_of(
        ops[op].leaf for call in process.calls.values() if not call.parent for op in call.inputs if op in ops
    )
    first_step = min(each.at for each in process.passes.values())
    writes = (op for op in ops.values() if op.flags & OpFlag.WRITE and op.id > first_step)
    written = mask_of(op.leaf for op in writes if not op.flags & OpFlag.GRADIENT)
    moved = mask_of(leaf for each in process.passes.values() for leaf in each.moved)
    for leaves in (mask_of(each.leaves) for each in process.all(Moved)):
        moved |= 0 if _mirror_trained_layers(process, leaves) else leaves
    return (
        process.ask(Training).put_to_use | plain & (read | asked | given) | _rebound(process, plain) | moved & ~written
    )


def _rebound(process: Process, plain: LeafMask) -> LeafMask:
    """Tensors like one that served for many steps and then no more, as after `x = (x - x.grad).requires_grad_()`."""
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    for step in process.steps:
        first.setdefault(step.leaves, step.index)
        last[step.leaves] = step.index
    lasting = union(process.leaf_sets[key] for key in last if last[key] > first[key])
    end = process.steps[-1].index - REPLACED_AFTER
    gone = plain & lasting & ~union(process.leaf_sets[key] for key, index in last.items() if index > end)
    shapes = {process.leaves[leaf].shape for leaf in leaves_in(gone)}
    return mask_of(leaf for leaf in leaves_in(plain) if process.leaves[leaf].shape in shapes)


def _mirror_trained_layers(process: Process, leaves: LeafMask) -> bool:
    """As those of a target network do, which moves when it is copied into."""

    def looks(mask: LeafMask) -> set[object]:
        found = map(process.leaves.__getitem__, leaves_in(mask))
        return {leaf.module and (leaf.name.rpartition(".")[2], leaf.shape) for leaf in found}

    return looks(leaves) <= looks(process.ask(Training).stepped) - {0}


def _passed_through(process: Process, leaves: LeafMask, trained: LeafMask) -> LeafMask:
    flow = process.ask(Flow)
    trains_a_model = any(process.leaves[leaf].parameter and process.leaves[leaf].module for leaf in leaves_in(trained))
    in_eval = {call.module for call in process.calls.values() if not call.training}
    in_eval -= {call.module for call in process.calls.values() if call.training}
    downstream = union(
        flow.gradient[op.id] for op in process.ops.values() if op.call and flow.gradient[op.id] & trained
    )
    return mask_of(
        leaf
        for leaf in leaves_in(leaves & downstream)
        if process.leaves[leaf].module and (not trains_a_model or process.leaves[leaf].module in in_eval)
    )


def _left_out(process: Process, leaves: LeafMask, step: int, minor: bool) -> Finding:
    training, places = process.ask(Training), process.places
    names, amount = process.describe(leaves)
    holder = training.holder_of(training.fates[step].used or training.before_empty_update[step].held)
    made = places.of(process.leaves[next(leaves_in(leaves))].stack)
    backward = places.of(process.step_at[step].stack)
    finding = Finding(
        f"{names} {verb(names, 'get')} gradients that no update uses ({amount})",
        places.of(holder.record.stack) if holder else made or backward,
        "the optimizer is built without them" if holder else "made here, and never updated",
        f"{'add them to the optimizer' if holder else 'update them too'}. If they are meant to stay fixed, "
        "call requires_grad_(False) on them or run them under no_grad.",
        [Related(made if holder else None, "made here"), Related(backward, "backward reaches them")],
        step,
        leaves=leaves,
        caption="leaves these parameters out",
        is_minor=minor,
    )
    finding.subjects = {("leaf", leaf) for leaf in leaves_in(leaves)} | {("optimizer", holder and holder.record.id)}
    return finding


def _rebuilt(process: Process, stack: int, made: LeafMask, example: LeafMask, step: int) -> Finding:
    finding = Finding(
        f"new parameters are made in every step, so they never learn ({process.describe(example)[1]})",
        process.places.of(stack),
        "made anew each time",
        "build them once, before the optimizer, and keep them on the module.",
        [Related(process.places.of(process.step_at[step].stack), "backward reaches them")],
        step,
        leaves=made,
    )
    finding.subjects = {("leaf", leaf) for leaf in leaves_in(made)}
    return finding


def _never_stepped(process: Process, leaves: LeafMask) -> Finding:
    holder = process.ask(Training).holder_of(leaves)
    location = process.places.of(holder.record.stack if holder else 0)
    names, amount = process.describe(leaves)
    steps = words.counted(len(process.steps), "step")
    message = f"{names} {verb(names, 'get')} gradients, but the optimizer never steps ({amount}, {steps})"
    name = location.target if location and location.target else "optimizer"
    return Finding(message, location, "built here", f"call {name}.step() after backward.", leaves=leaves)
