"""Leaves that are meant to learn and get no gradient."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from graphlens.analysis.cuts import Cause
from graphlens.analysis.flow import Cut, Flow
from graphlens.analysis.process import LeafMask, Process, mask_of, union
from graphlens.analysis.training import Training
from graphlens.trace.records import OpFlag, StepFlag


def _wanted_by_hand(process: Process) -> Iterator[tuple[list[int], LeafMask]]:
    """Gradients that were None for a line that updates others by hand, or that the script then died of."""
    flow = process.ask(Flow)
    absent = [op for op in process.ops.values() if op.flags & OpFlag.ABSENT]
    if not absent:
        return
    updating = {process.places.of(op.stack) for op, _ in flow.manual_updates}
    died_at = absent[-1].id > max(process.ops) - 4 and process.end is not None and process.end.raised
    for op in absent:
        here = process.places.of(op.stack)
        is_updating = here and any(
            each and each.file == here.file and 0 <= each.line - here.line <= 3 for each in updating
        )
        if is_updating or (died_at and op is absent[-1]):
            yield [step for step, each in process.passes.items() if each.at < op.id][-1:], 1 << op.leaf


def _follows_others(process: Process) -> LeafMask:
    """Leaves that are kept as copies or averages of other values, such as a teacher's."""
    flow = process.ask(Flow)
    first_step = min((each.at for each in process.passes.values()), default=0)
    writes = (op for op in process.ops.values() if op.flags & OpFlag.WRITE and op.leaf and op.id > first_step)
    return mask_of(op.leaf for op in writes if not op.flags & OpFlag.GRADIENT and flow.value[op.id] & ~(1 << op.leaf))


def has_stopped_learning(process: Process, leaves: LeafMask, since: int) -> bool:
    """As opposed to learning later, or only now and then."""
    reaching = process.ask(Training).steps_reaching(leaves)
    if not reaching:
        return True
    longest_wait = max(
        later - earlier for earlier, later in itertools.pairwise([process.steps[0].index - 1, *reaching])
    )
    return reaching[-1] < since and process.steps[-1].index - reaching[-1] > 2 * longest_wait


def starved(process: Process) -> dict[int, LeafMask]:
    """Leaves that fed a step by value only, by the first step that shows it."""
    flow = process.ask(Flow)
    cut_off = {
        step: flow.cut_off(each.roots, each.at)
        for step, each in process.passes.items()
        if not process.step_at[step].flags & StepFlag.FAILED
    }
    if not any(cut_off.values()):
        return {}
    training = process.ask(Training)
    updates = [(use.since_last, use.held & ~use.supplied & ~training.with_gradient(use)) for use in training.uses]
    updates += [([step], held) for step, held in training.before_untraced_update.items()]
    found: dict[int, LeafMask] = defaultdict(int)
    settled = _follows_others(process)
    for steps, leaves in itertools.chain(updates, _wanted_by_hand(process)):
        for step in reversed(steps):  # the step nearest to the update is the one meant to train them
            candidates = cut_off.get(step, 0) & leaves & ~settled
            leaves &= ~candidates
            for group in _reached_together(process, candidates):
                if has_stopped_learning(process, group, step):
                    found[step] |= group
                    settled |= group
                elif training.steps_reaching(group)[-1] > max(process.passes):
                    settled |= group
    return found


def is_initialisation(process: Process, cause: Cause, step: int) -> bool:
    """Whether the cut only gave other leaves their first values, as when a model is copied or a layer grown."""
    flow, backward = process.ask(Flow), process.passes[step]
    copies = (op for op in flow.behind(backward.roots) if op.flags & OpFlag.LEAF and flow.value[op.id] & cause.leaves)
    recurs = any(op.stack == cause.op.stack for op in process.ops.values() if op.id > backward.at)
    return step < max(process.passes) and not recurs and any(copies)


def _reached_together(process: Process, leaves: LeafMask) -> list[LeafMask]:
    groups = [leaves] if leaves else []
    for reached in process.leaf_sets.values() if leaves else ():
        groups = [part for group in groups for part in (group & reached, group & ~reached) if part]
    return groups


def never_graded(process: Process) -> LeafMask:
    """Trainable leaves that a stepping optimizer holds, and that nothing ever gave a gradient."""
    reached = union(process.leaf_sets[leaf_set] for leaf_set in {step.leaves for step in process.steps})
    reached |= union(process.ask(Flow).reached_from(each.roots) for each in process.passes.values())
    return process.ask(Training).never_supplied & ~reached


def feeding_some_loss(process: Process) -> LeafMask:
    """Before the first update, a leaf may only have given a copy of itself its values."""
    flow, uses = process.ask(Flow), process.ask(Training).uses
    first = uses[0].since_last if uses and len(uses[0].since_last) < len(process.passes) else []
    passes = (each for step, each in process.passes.items() if step not in first)
    return union(flow.value[root] for each in passes for root in each.roots)


def dead_ends(process: Process) -> Iterator[tuple[int, Cut]]:
    """Leaves whose result only ever steers Python code, as a router's choice of an expert does."""
    flow = process.ask(Flow)
    leaves = process.ask(never_graded)
    leaves &= ~process.ask(feeding_some_loss) if leaves else 0
    for op in process.ops.values() if leaves and process.passes else ():
        source = process.ops.get(-op.args[0]) if op.flags & OpFlag.ESCAPE else None
        if source and source.flags & OpFlag.DISCRETE and source.call == op.call and flow.value[op.id] & leaves:
            for cut in flow.cuts([op.id], leaves, op.id):
                if cut.op.flags & OpFlag.DISCRETE and cut.source.nodes:
                    leaves &= ~cut.leaves
                    yield (
                        next((step for step, each in process.passes.items() if each.at > op.id), max(process.passes)),
                        cut,
                    )


def withheld(process: Process) -> Iterator[tuple[int, Cut]]:
    """Leaves that backward reaches only through a custom Function that returns None for them."""
    flow, pending = process.ask(Flow), process.ask(Training).never_supplied
    for step, backward in process.passes.items():
        for op in filter(None, map(process.ops.get, backward.withheld)):
            if lost := mask_of(backward.empty) & flow.gradient[op.id] & pending:
                pending &= ~lost
                yield step, Cut(op, op, lost)
