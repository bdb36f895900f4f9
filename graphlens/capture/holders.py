"""Finds the variable through which old graphs stay alive, and the line that stores into it."""

import ast
import functools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from types import FrameType

from torch import Tensor

from graphlens.capture import internals, source
from graphlens.capture.lifetimes import Lifetimes, Tag
from graphlens.capture.stacks import Stacks, storable
from graphlens.capture.variables import Found, reachable, variables_in
from graphlens.trace.records import Holder

MOST_OBJECTS = 60_000
MOST_NODES_PER_TENSOR = 3000
MOST_NODES = 60_000
FEWEST_GRAPHS = 3
POSITION = re.compile(r"\[-?\d+\]")
HARMLESS = re.compile(r"\.(item|detach|tolist|numpy)\(\)|\.data\b|^float\(")


@dataclass
class Hoard:
    """What the tensors under one path keep alive."""

    tensors: int = 0
    tips: list[Tag] = field(default_factory=list)
    steps: set[int] = field(default_factory=set)
    ops: dict[int, int] = field(default_factory=dict)
    """The stack of each."""

    def absorb(self, other: Hoard) -> None:
        self.tensors += other.tensors
        self.tips += other.tips
        self.steps |= other.steps
        self.ops |= other.ops

    def graphs(self) -> int:
        tip_stacks = {tip.stack for tip in self.tips}
        repeats = Counter(stack for stack in self.ops.values() if stack in tip_stacks)
        return max([len(self.steps), *repeats.values()])


def find_holders(frame: FrameType, stacks: Stacks, lifetimes: Lifetimes) -> list[Holder]:
    hoards: dict[tuple[str, ...], Hoard] = defaultdict(Hoard)
    budget = MOST_NODES
    roots = variables_in(stacks.user_frames(frame))
    roots.sort(key=lambda found: found.path == ("self",))  # any other name says more
    for found in reachable(roots, lambda _: True, stacks.is_user, MOST_OBJECTS):
        if budget > 0 and (node := _node_of(found)):
            path = tuple(POSITION.sub("[*]", step) for step in found.path)
            budget -= _collect(node, hoards[path], lifetimes)
    for path in [path for path, hoard in hoards.items() if hoard.graphs() < FEWEST_GRAPHS]:
        general = tuple("[*]" if step.startswith("[") else step for step in path)  # a dict with a key for each step
        if general != path:
            hoards[general].absorb(hoards.pop(path))
    holders = []
    for path, hoard in hoards.items():
        if hoard.graphs() >= FEWEST_GRAPHS:
            tips = tuple(tip.op for tip in hoard.tips)
            line = _storing_line(path, hoard, stacks)
            holders.append(Holder(_spelled(path), line, hoard.graphs(), tips, tuple(sorted(hoard.steps)[:16])))
    return holders


def _spelled(path: tuple[str, ...]) -> str:
    return storable(re.sub(r"(\[\*\])+$", "", "".join(path)))


def _node_of(found: Found) -> internals.Node | None:
    if not issubclass(type(found.value), Tensor) or not found.value.requires_grad:
        return None
    base = internals.view_base(found.value)
    return (found.value if base is None else base).grad_fn


def _collect(tip: internals.Node, hoard: Hoard, lifetimes: Lifetimes) -> int:
    hoard.tensors += 1
    if tag := lifetimes.tag_of(tip):
        hoard.tips.append(tag)
    seen, pending = {tip}, [tip]
    for node in pending:
        if life := lifetimes.life_of(node):
            hoard.steps.add(life.step)
        if tag := lifetimes.tag_of(node):
            hoard.ops[tag.op] = tag.stack
        if len(seen) < MOST_NODES_PER_TENSOR:
            inputs = [child for child, _ in node.next_functions if child is not None and child not in seen]
            seen.update(inputs)
            pending += inputs
    return len(seen)


def _words(target: ast.expr) -> set[str]:
    nodes = list(ast.walk(target))
    words = {getattr(node, "id", None) or getattr(node, "attr", None) for node in nodes}
    return {str(word) for word in words | {node.value for node in nodes if isinstance(node, ast.Constant)} if word}


@functools.lru_cache(maxsize=64)
def _stores_in(tree: ast.Module) -> list[tuple[ast.AST, list[ast.expr], list[ast.expr], set[str]]]:
    """Each statement or call that stores something, with its targets, its values and the words of its targets."""
    nodes = (node for node in ast.walk(tree) if isinstance(node, ast.stmt | ast.Call) and not isinstance(node, ast.For))
    stores = ((node, *source.stores(node)) for node in nodes)
    return [(node, targets, values, set().union(*map(_words, targets))) for node, targets, values in stores if targets]


def _storing_line(path: tuple[str, ...], hoard: Hoard, stacks: Stacks) -> int:
    """The statement whose target reads most like the path, and which does not plainly store a number."""
    if "[*]" in path and hoard.tensors >= hoard.graphs():  # it is the container that grows, not what is in it
        path = path[: len(path) - path[::-1].index("[*]")]
    names = [step.strip(".<>") for step in path if not step.startswith("[")]
    words = {step.strip(".<>[]'") for step in path}
    made_at = [span for tip in hoard.tips[:8] for span in stacks.user_spans[tip.stack]]
    candidates = []
    for file in stacks.user_files:
        for node, targets, values, written in _stores_in(source.tree_of(file)):
            if written.isdisjoint(names[-2:]):
                continue
            adds = not isinstance(node, ast.Assign | ast.AnnAssign) or isinstance(targets[0], ast.Subscript)
            made_here = any(span.file == file and source.contains(node, span) for span in made_at)
            if adds or made_here or any(_words(value) & set(names[-1:]) for value in values):
                is_harmless = all(HARMLESS.search(ast.unparse(value)) for value in values)
                rank = (names[-1] in written, not is_harmless, made_here, len(written & words), -len(written - words))
                candidates.append((rank, source.span_of(file, node)))
    if not candidates:
        return 0
    span = max(candidates, key=lambda candidate: candidate[0])[1]
    return stacks.of_span(span, source.function_at(span))
