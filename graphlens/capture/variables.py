"""What the user's variables lead to. Nothing here runs a property or any other code of theirs."""

import collections
import itertools
import sys
import traceback
from collections.abc import Callable, Iterator
from string.templatelib import Template
from types import FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from torch import Tensor, nn

from graphlens.capture import internals
from graphlens.capture.interruptions import pass_on_interruption
from graphlens.capture.saved import ATOMS

SEQUENCES = (list, tuple, collections.deque, set)
MAPPINGS: tuple[Any, ...] = (dict, frozendict)
BUILT_IN_CONTAINERS = frozenset((*SEQUENCES, *MAPPINGS, collections.OrderedDict))
ITEMS_AT_EACH_END = 24


class Found(NamedTuple):
    path: tuple[str, ...]
    """Such as ("history", "['loss']", "[3]")."""
    value: Any


def variables_of(frame: FrameType) -> list[Found]:
    return _named(dict(frame.f_locals))


def _named(namespace: dict[Any, Any]) -> list[Found]:
    plain = [(name, value) for name, value in list(namespace.items()) if str(name).isidentifier()]
    return [Found((name,), value) for name, value in plain if not name.startswith("__")]


def variables_in(frames: list[FrameType]) -> list[Found]:
    found = [variable for frame in frames for variable in variables_of(frame)]
    for namespace in {id(frame.f_globals): frame.f_globals for frame in frames}.values():
        found += _named(namespace)
    return found


def attributes(value: object) -> dict[str, Any]:
    is_computed = any(type(vars(base).get("__dict__")) is property for base in type(value).__mro__)
    try:
        found = {} if is_computed else dict(object.__getattribute__(value, "__dict__"))
    except AttributeError, TypeError:
        found = {}
    for name in vars(type(value)).get("__slots__", ()):
        try:
            found[name] = object.__getattribute__(value, name)
        except AttributeError:
            continue
    if issubclass(type(value), nn.Module):
        for table in ("_parameters", "_buffers", "_modules"):
            found |= dict(found.pop(table, {}).items())
    return found


def _ends(items: Any, size: int) -> Iterator[Any]:
    """The first and the last items of a long collection."""
    if size <= 2 * ITEMS_AT_EACH_END:
        return iter(list(items))
    return itertools.chain(
        list(itertools.islice(items, ITEMS_AT_EACH_END)), collections.deque(items, ITEMS_AT_EACH_END)
    )


def members(value: Any, is_user: Callable[[str], bool]) -> Iterator[tuple[str, Any]]:
    kind = type(value)
    if mapping := next((base for base in MAPPINGS if issubclass(kind, base)), None):
        for key, item in _ends(iter(mapping.items(value)), mapping.__len__(value)):
            yield f"[{key!r}]" if type(key) in ATOMS else "[0]", item
    elif base := next((base for base in SEQUENCES if issubclass(kind, base)), None):
        for position, item in _ends(enumerate(base.__iter__(value)), base.__len__(value)):
            yield f"[{position}]", item
    elif kind.__name__ == "ndarray" and value.dtype.kind == "O":
        yield from ((f"[{position}]", item) for position, item in _ends(enumerate(value.flat), value.size))
    elif issubclass(kind, BaseException):
        yield from _in_traceback(value, is_user)
    elif kind is Template:
        yield ".values", value.values
    elif kind is MethodType:
        yield ".__self__", value.__self__
    elif kind is FunctionType:
        if is_user(value.__code__.co_filename):
            yield from _enclosed(value)
    elif issubclass(kind, ModuleType | type):
        home = value if issubclass(kind, ModuleType) else sys.modules.get(type.__getattribute__(value, "__module__"))
        if is_user(str(attributes(home).get("__file__") or "<built-in>")):
            yield from ((f".{name}", item) for (name,), item in _named(dict(vars(value))))
    else:
        yield from ((f".{name}", item) for name, item in attributes(value).items())
        if issubclass(kind, Tensor) and internals.view_base(value) is None and value.is_leaf:
            yield ".grad", value.grad
            yield "<hooks>", internals.gradient_hooks(value)


def _in_traceback(error: BaseException, is_user: Callable[[str], bool]) -> Iterator[tuple[str, Any]]:
    """The variables of the functions that it left, without the one that caught it and may still be running."""
    for frame, _ in list(traceback.walk_tb(error.__traceback__))[1:]:
        if is_user(frame.f_code.co_filename):
            yield from ((f"<{name}>", item) for (name,), item in variables_of(frame))


def _enclosed(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Its defaults and the variables that it closes over, which a path shows as <name>."""
    code = function.__code__
    yield from zip(
        (f"<{name}>" for name in code.co_varnames[: code.co_argcount][::-1]), (function.__defaults__ or ())[::-1]
    )
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        try:
            yield f"<{name}>", cell.cell_contents
        except ValueError:  # not yet bound
            continue


def reachable(
    roots: list[Found], expand: Callable[[Found], bool], is_user: Callable[[str], bool], limit: int
) -> Iterator[Found]:
    """Each object once, by its shortest path."""
    seen: set[int] = set()
    pending = list(roots)
    for found in pending:
        if type(found.value) in ATOMS or id(found.value) in seen:
            continue
        seen.add(id(found.value))
        yield found
        if len(pending) < limit and expand(found):
            try:
                inner = members(found.value, is_user)
                pending += [Found((*found.path, step), item) for step, item in inner if not _is_barren(item)]
            except Exception as error:  # a proxy, or a container that another thread is changing
                pass_on_interruption(error)


def _is_barren(value: Any) -> bool:
    """As most of a module's attributes are."""
    return type(value) in ATOMS or (type(value) in BUILT_IN_CONTAINERS and not value)
