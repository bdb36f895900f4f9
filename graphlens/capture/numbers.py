"""Follows values that leave torch as Python numbers, lists or arrays, to where they come back.

Such values cannot carry a mark without changing the program. One that comes back untouched is known
by its identity. Otherwise both ends have been seen to run, and the names in the source connect them.
"""

import ast
import functools
from collections.abc import Iterable
from types import FrameType
from typing import Any, NamedTuple

from graphlens.capture import source
from graphlens.capture.ops import Kind
from graphlens.capture.saved import tensors_in
from graphlens.capture.source import Scope
from graphlens.capture.stacks import Span, Stacks

MOST_ESCAPES_PER_SITE = 256
UNSEEN_CONSTRUCTORS = frozenset(("Tensor", "FloatTensor", "DoubleTensor", "HalfTensor", "LongTensor"))


class Taint(NamedTuple):
    """Where the value of one escape may have gone."""

    spans: tuple[Span, ...]
    names: dict[Scope, frozenset[str]]
    attributes: frozenset[str]
    rebuilt: bool
    """It went into a legacy constructor, which no mode is told of."""


def _mentions(expression: ast.AST) -> set[str]:
    nodes = list(ast.walk(expression))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    return names | {f".{node.attr}" for node in nodes if isinstance(node, ast.Attribute)}


def _assigned(target: ast.expr) -> set[str]:
    match target:
        case ast.Name(id=name):
            return {name}
        case ast.Attribute(attr=name):
            return {f".{name}"}
        case ast.Subscript(value=inner) | ast.Starred(value=inner):
            return _assigned(inner)
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return {name for item in items for name in _assigned(item)}
    return set()


def _carries(expression: ast.AST, names: Iterable[str], spans: Iterable[Span]) -> bool:
    if not hasattr(expression, "lineno"):
        return False
    return any(source.contains(expression, span) for span in spans) or not _mentions(expression).isdisjoint(names)


@functools.lru_cache(maxsize=1024)
def _spread(scope: Scope, names: frozenset[str], spans: tuple[Span, ...]) -> frozenset[str]:
    """The names of a scope that get something from the given names and spans, in whatever order."""
    pending = [found for node in source.nodes_in(scope) if (found := source.stores(node))[0]]
    while True:
        hits = [(targets, values) for targets, values in pending if any(_carries(v, names, spans) for v in values)]
        if not hits:
            return names
        names = names.union(*(_assigned(target) for targets, _ in hits for target in targets))
        pending = [found for found in pending if found not in hits]


@functools.lru_cache(maxsize=1024)
def _taint(frames: tuple[Span, ...]) -> Taint:
    names: dict[Scope, frozenset[str]] = {}
    spans: list[Span] = []
    rebuilt = False
    for span in reversed(frames):
        scope = source.scope_of(span)
        spans.append(span)
        names[scope] = _spread(scope, names.get(scope, frozenset()), (span,))
        carrying = [
            node
            for node in source.nodes_in(scope)
            if isinstance(node, ast.Return | ast.Yield | ast.Call | ast.Lambda) and _carries(node, names[scope], [span])
        ]
        rebuilt = rebuilt or any(
            getattr(getattr(node, "func", 0), "attr", "") in UNSEEN_CONSTRUCTORS for node in carrying
        )
        inline = any(isinstance(node, ast.GeneratorExp | ast.ListComp | ast.DictComp) for node in source.path_to(span))
        if not inline and all(isinstance(node, ast.Call) for node in carrying):
            break
    attributes = frozenset(name for found in names.values() for name in found if name.startswith("."))
    return Taint(tuple(spans), names, attributes, rebuilt)


@functools.lru_cache(maxsize=16384)
def _reaches(escape: tuple[Span, ...], use: tuple[Span, ...]) -> bool:
    taint, carried = _taint(escape), False
    for span in use:
        scope = source.scope_of(span)
        names = taint.names.get(scope, frozenset()) | taint.attributes
        if carried and not isinstance(scope, ast.Module):
            names |= {argument.arg for argument in ast.walk(scope.args) if isinstance(argument, ast.arg)} - {"self"}
        spans = tuple(each for each in taint.spans if each.file == span.file and each not in use)
        carried = _carries(source.path_to(span)[-1], _spread(scope, names, spans), spans)
    return carried


def _first_item(value: Any) -> object:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return value


def is_array(value: object) -> bool:
    return type(value).__name__ == "ndarray"


def foreign_operand(kind: Kind, args: tuple[Any, ...], caller: FrameType) -> object:
    """The number, list or array that a call brings into torch, unless it is a literal."""
    accepted = (float, list, tuple, int) if kind.constructs else float
    for arg in args[-1:] if kind.constructs else reversed(args):
        if type(arg).__name__ in ("ndarray", "float32") or (isinstance(arg, accepted) and not tensors_in(arg, 5)):
            return None if any(arg is literal for literal in caller.f_code.co_consts) else arg
    return None


class Numbers:
    def __init__(self, stacks: Stacks) -> None:
        self.stacks = stacks
        self.escapes: dict[int, list[int]] = {}
        """The ops since the last step, by stack."""
        self.floats: dict[int, tuple[float, int]] = {}
        self.last_operands: dict[int, float] = {}
        self.varying: set[int] = set()

    def forget(self) -> None:
        self.escapes.clear()
        self.floats.clear()

    def escape(self, op: int, stack: int, value: object) -> None:
        ops = self.escapes.setdefault(stack, [])
        if len(ops) < MOST_ESCAPES_PER_SITE:
            ops.append(op)
            if type(first := _first_item(value)) is float:
                self.floats[id(first)] = first, op

    def behind(self, operand: object, stack: int, is_added: bool) -> list[int]:
        """The escapes that an op's operand may come from."""
        known = self.floats.get(id(_first_item(operand)))
        if known and isinstance(operand, float):
            return [known[1]]
        if isinstance(operand, float) and is_added:
            # A constant mistaken for a loss term would be an alarm, so this number has to have changed too.
            if self.last_operands.setdefault(stack, operand) != operand:
                self.varying.add(stack)
            if stack not in self.varying:
                return []
        return sorted({*self._by_name(stack, self.escapes), *(known[1:] if known else ())})

    def behind_unseen_tensor(self, stack: int) -> list[int]:
        spans = self.stacks.user_spans
        return self._by_name(stack, [escape for escape in self.escapes if _taint(spans[escape]).rebuilt])

    def _by_name(self, stack: int, escapes: Iterable[int]) -> list[int]:
        spans = self.stacks.user_spans
        return [op for escape in escapes if _reaches(spans[escape], spans[stack]) for op in self.escapes[escape]]
