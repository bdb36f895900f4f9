"""Questions put to the user's source about a place where something was seen to happen."""

import ast
import functools
import linecache
import warnings
from collections.abc import Iterator
from typing import Any

from graphlens.capture.stacks import Span

Scope = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef
CONVERSIONS = frozenset(("cpu", "cuda", "to", "clone", "float", "numpy", "requires_grad_"))
ADDING_METHODS = frozenset(
    ("append", "appendleft", "extend", "add", "insert", "put", "put_nowait", "update", "setdefault", "register_hook")
)
ADDING_FUNCTIONS = frozenset(("heappush", "heappushpop", "heapreplace", "insort", "insort_left", "insort_right"))


@functools.lru_cache(maxsize=64)
def tree_of(file: str) -> ast.Module:
    # Python has warned of this file's bad escapes already. `catch_warnings` would re-arm all other warnings.
    filters: Any = warnings.filters
    filters.insert(0, ("ignore", None, Warning, None, 0))
    try:
        return ast.parse("".join(linecache.getlines(file)))
    except SyntaxError, ValueError, RecursionError:
        return ast.Module([], [])
    finally:
        del filters[0]


def contains(node: Any, span: Span) -> bool:
    start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    return bool(start <= (span.line, span.column) and (span.end_line, span.end_column) <= end)


def _children(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield from [child] if hasattr(child, "lineno") else _children(child)


@functools.lru_cache(maxsize=4096)
def path_to(span: Span) -> list[ast.AST]:
    """The nodes that enclose a span, from its module inward."""
    path: list[ast.AST] = [tree_of(span.file)]
    while inner := next((child for child in _children(path[-1]) if contains(child, span)), None):
        path.append(inner)
    return path


def scope_of(span: Span) -> Scope:
    return next(node for node in reversed(path_to(span)) if isinstance(node, Scope))


def nodes_in(scope: ast.AST) -> Iterator[ast.AST]:
    """Leaves out the functions that are defined within."""
    for child in ast.iter_child_nodes(scope):
        if not isinstance(child, Scope):
            yield child
            yield from nodes_in(child)


def _writes(method: str) -> bool:
    return method.endswith("_") and not method.startswith("_")


def stores(node: ast.AST) -> tuple[list[ast.expr], list[ast.expr]]:
    """The targets and the values of a statement or call that puts values somewhere."""
    match node:
        case ast.Assign(targets=targets, value=value):
            return targets, [value]
        case ast.AugAssign() | ast.AnnAssign() | ast.NamedExpr() if node.value:
            return [node.target], [node.value]
        case ast.For() | ast.comprehension():
            return [node.target], [node.iter]
        case ast.Call(func=ast.Attribute(value=target, attr=method)) if method in ADDING_METHODS or _writes(method):
            return [target], [*node.args, *(keyword.value for keyword in node.keywords)]
        case ast.Call(ast.Attribute(attr=name) | ast.Name(name), [target, *values]) if name in ADDING_FUNCTIONS:
            return [target], values
    return [], []


def span_of(file: str, node: Any) -> Span:
    return Span(file, node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)


def bare_switches(file: str) -> Iterator[Span]:
    """Statements that may turn gradients off for good, as opposed to `with` blocks."""
    is_worth_parsing = any("set_grad_enabled" in line for line in linecache.getlines(file))
    for node in ast.walk(tree_of(file)) if is_worth_parsing else ():
        match node:
            case ast.Expr(ast.Call(ast.Attribute(attr="set_grad_enabled"), [mode])) if ast.unparse(mode) != "True":
                yield span_of(file, node)


def function_at(span: Span) -> str:
    return getattr(scope_of(span), "name", "<module>")


def is_dropped_detach(span: Span) -> bool:
    """Whether the span is a call of `detach` whose result goes nowhere."""
    *outer, call = path_to(span)
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr == "detach"):
        return False
    statement = outer.pop()
    while isinstance(statement, ast.Attribute) and statement.attr in CONVERSIONS and isinstance(outer[-1], ast.Call):
        call, statement = outer.pop(), outer.pop()
    if isinstance(statement, ast.ListComp) and statement.elt is call:
        statement = outer.pop()
    is_shown_by_notebook = not span.file.endswith(".py") or "ipykernel" in span.file
    return isinstance(statement, ast.Expr) and not (is_shown_by_notebook and statement is tree_of(span.file).body[-1])
