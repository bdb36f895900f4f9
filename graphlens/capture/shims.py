"""Ways to stand between a program and torch without showing in its tracebacks or its warnings."""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Generator
from types import CodeType, FrameType, FunctionType
from typing import Any, Final

from graphlens.capture.internals import never_compile, set_eval_frame
from graphlens.trace.usercode import OWN_FOLDER

# `warnings` and `logging` do not count frames whose file name has these two words when they look for a caller.
SHIM_FILE: Final = "<graphlens, skipped like importlib._bootstrap>"
STAND_IN: Final = "<graphlens stand-in>"
MISSING: Final = object()
MOST_STAND_INS: Final = 16_384


Outcome = tuple[Any, BaseException | None]
"""A call's result, or its error."""
Observation = Generator[None, Outcome]
"""Runs up to its `yield` before the observed call and on from there after it. It may return early."""
Args = tuple[Any, ...]
Kwargs = dict[str, Any]
Observer = Callable[[FrameType, Args, Kwargs], Observation]


def unseen[F: Callable[..., Any]](function: F) -> F:
    """Keeps a function's frames from warnings, tracebacks and torch.compile."""
    function.__code__ = function.__code__.replace(co_filename=SHIM_FILE)
    never_compile(function.__code__)
    return function


def is_ours(code: CodeType) -> bool:
    return code.co_filename == SHIM_FILE or code.co_name == STAND_IN or code.co_filename.startswith(OWN_FOLDER)


@unseen
def hide_our_frames(error: BaseException) -> None:
    """Follow this with a bare `raise`, which does not add the current frame again."""
    prior = set_eval_frame(None)
    while error.__traceback__ and is_ours(error.__traceback__.tb_frame.f_code):
        error.__traceback__ = error.__traceback__.tb_next
    set_eval_frame(prior)


def without_our_frames(format_stack: Callable[[], list[str]]) -> Callable[[], list[str]]:
    """For the stacks that anomaly mode prints."""

    @unseen
    def formatted() -> list[str]:
        return [entry for entry in format_stack() if SHIM_FILE not in entry and f", in {STAND_IN}" not in entry]

    return formatted


_CALL: Final = (lambda function, args, kwargs: function(*args, **kwargs)).__code__
_stand_ins: dict[tuple[int, int], tuple[CodeType, CodeType]] = {}
"""By a caller's code and instruction, since finding its line means searching the code. That is kept, for its id."""


@unseen
def _add_stand_in(caller: FrameType, key: tuple[int, int]) -> tuple[CodeType, CodeType]:
    if len(_stand_ins) >= MOST_STAND_INS:
        _stand_ins.clear()
    code = _CALL.replace(co_filename=caller.f_code.co_filename, co_firstlineno=caller.f_lineno or 1, co_name=STAND_IN)
    return _stand_ins.setdefault(key, (code, caller.f_code))


@unseen
def call_from(caller: FrameType, function: Any, args: Any, kwargs: Any) -> Any:
    """Calls a builtin as if from the caller's line.

    Torch's C++ warnings name the innermost Python frame and are counted in its globals.
    """
    if (
        type(function) is FunctionType
        or sys.monitoring.get_tool(sys.monitoring.DEBUGGER_ID)  # a debugger would stop at that line a second time
        or (sys.gettrace() and hasattr(getattr(sys.gettrace(), "__self__", None), "breaks"))
    ):
        return function(*args, **kwargs)
    key = id(caller.f_code), caller.f_lasti
    code, _ = _stand_ins.get(key) or _add_stand_in(caller, key)
    return FunctionType(code, caller.f_globals)(function, args, kwargs)


class Unbound:
    """Like the builtin that it replaces, it does not become a method when stored on a class."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function
        self.__name__ = self.__qualname__ = function.__name__
        self.__module__ = "torch"

    @unseen
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self.__wrapped__(*args, **kwargs)
        except BaseException as error:
            hide_our_frames(error)
            raise

    def __repr__(self) -> str:
        return repr(inspect.unwrap(self))

    def __eq__(self, other: object) -> bool:
        """Tables that are keyed by the builtin, as torch.compile's are, outlast the patch."""
        return other is self or other is inspect.unwrap(self)

    def __hash__(self) -> int:
        return hash(inspect.unwrap(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (f"torch:{self.__name__}",)


class Patches:
    """A set of attributes that can be put in place and taken away again."""

    def __init__(self) -> None:
        self.entries: list[tuple[Any, str, object, object]] = []
        self.applied = False

    def add(self, owner: Any, name: str, replacement: object) -> None:
        self.entries.append((owner, name, vars(owner).get(name, MISSING), replacement))
        if self.applied:
            setattr(owner, name, replacement)

    def set(self, applied: bool) -> None:
        if applied == self.applied:
            return
        self.applied = applied
        for owner, name, original, replacement in self.entries:
            expected, wanted = (original, replacement) if applied else (replacement, original)
            if vars(owner).get(name, MISSING) is not expected:
                continue  # someone else has patched it since
            if wanted is MISSING:
                delattr(owner, name)
            else:
                setattr(owner, name, wanted)
