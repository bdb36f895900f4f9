"""History that a step reaches although an earlier step has walked it."""

import functools

from graphlens.analysis.flow import Flow
from graphlens.analysis.graphs import graph_of, stack_of_node
from graphlens.analysis.lifetimes import Lifetimes
from graphlens.analysis.process import Process
from graphlens.analysis.training import Training
from graphlens.trace.records import Op, OpFlag, Step


def previous_of_series(process: Process, step: Step) -> Step | None:
    return next((each for each in reversed(process.series[step.stack]) if each.index < step.index), None)


def old_ops(process: Process, step: Step) -> list[Op]:
    """The ops of a traced step's graph that an earlier step has walked."""
    backward = process.passes.get(step.index)
    previous = previous_of_series(process, step)
    earlier = process.passes.get(previous.index if previous and step.old_nodes else max(step.shared, default=0))
    if backward is None or earlier is None:
        return []
    walks = process.ask(Lifetimes).walks
    behind = process.ask(Flow).behind(backward.roots)
    return [
        op for op in behind if op.id < earlier.at and any(walk.step < step.index for walk in walks.get(_maker(op), ()))
    ]


def _maker(op: Op) -> int:
    """One of several results has no nodes of its own."""
    return op.args[0] if op.flags & OpFlag.LINK and op.args else op.id


def carrier(process: Process, step: Step) -> int:
    """The stack of the op whose result carries the history into this step, or 0."""
    old = {op.id for op in old_ops(process, step)}
    if not old:
        graph = graph_of(process, step)
        nodes = graph.nodes if graph else []
        entries = (child for node in nodes if not node.old for child in node.inputs if nodes[child].old)
        return next((stack for child in entries if (stack := stack_of_node(process, step, child))), 0)
    ops = sorted(process.ask(Flow).behind(process.passes[step.index].roots), key=lambda op: op.id)
    for op in ops:
        if old.intersection(op.args) and _runs_after(process, op.stack, step.stack):
            old.add(op.id)
    entries = (arg for op in ops if op.id not in old for arg in op.args if arg in old)
    return process.ops[max(entries, default=max(old))].stack


def _runs_after(process: Process, stack: int, backward: int) -> bool:
    """Whether a line comes below the backward call in the loop that both are in."""
    for own, other in zip(process.places.user_frames(stack), process.places.user_frames(backward)):
        if own.line != other.line:
            return own.function == other.function and own.line > other.line
    return False


def crashed_on_history(process: Process, step: Step) -> bool:
    """As opposed to a second pass through a graph that belongs to this same iteration."""
    previous = previous_of_series(process, step)
    if previous is None or not step.shared:
        return False
    has_update_since = functools.partial(process.ask(Training).has_update_between, last=step.index)
    if not step.old_nodes:
        return has_update_since(step.shared[0]) and not _is_same_round(process, step)
    if has_update_since(previous.index) or step.index not in process.passes or previous.index not in process.passes:
        return True
    # With no update in between, it is history if the line that made it has run again since.
    since, stack = process.passes[previous.index].at, carrier(process, step)
    reran = any(
        op.stack == stack and op.id > since for op in process.ask(Flow).behind(process.passes[step.index].roots)
    )
    return reran or not process.ask(Training).optimizers


def _is_same_round(process: Process, step: Step) -> bool:
    """Whether the step that it shares with comes before it in every iteration."""
    first_of_other = (
        process.series[process.step_at[step.shared[0]].stack][0] if step.shared[0] in process.step_at else step
    )
    return first_of_other.index < process.series[step.stack][0].index
