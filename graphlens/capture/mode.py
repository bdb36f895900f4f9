"""The function mode that shows us each op, and what it takes to keep torch from noticing it."""

import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from torch.overrides import TorchFunctionMode

from graphlens.capture import internals, ops
from graphlens.capture.guard import Guard
from graphlens.capture.internals import is_compiling, mode_at, mode_count, next_sequence_number, pop_mode, push_mode
from graphlens.capture.shims import call_from, hide_our_frames, unseen
from graphlens.capture.tape import Tape


class Mode(TorchFunctionMode):
    def __init__(self, guard: Guard, tape: Tape) -> None:
        self.guard = guard
        self.tape = tape

    @unseen
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        try:
            kind = None if is_compiling() else ops.kind_of(func)
            if kind is None:
                return func(*args, **kwargs)
            caller = sys._getframe().f_back or sys._getframe()
            if kind.needs_notice or (kwargs and ops.is_told_to_write(kwargs)):
                return self.guard.observe(partial(self.tape.observe, kind), caller, func, args, kwargs)
            first_node = next_sequence_number()
            try:
                result = call_from(caller, func, args, kwargs)
            except BaseException as error:
                self.guard.run(self.tape.note, kind, caller, args, kwargs, first_node, None, error)
                raise
            self.guard.run(self.tape.note, kind, caller, args, kwargs, first_node, result, None)
            return result
        except BaseException as error:
            hide_our_frames(error)
            raise


def blind_to_our_mode(check: Callable[..., bool]) -> Callable[..., bool]:
    """A `has_torch_function` that answers as it would without us.

    Torch's Python functions then run as usual, fast paths and all, and the mode sees the builtins inside.
    """

    @unseen
    def has_torch_function(*args: Any) -> bool:
        if is_compiling() or mode_count() != 1 or type(mode_at(0)) is not Mode:
            return check(*args)
        mode = pop_mode()
        try:
            return check(*args)
        finally:
            push_mode(mode)

    return has_torch_function


class Seat(threading.local):
    """The mode's place on one thread's stack."""

    taken = False
    allowed = False
    """A thread must not end with a mode on its stack, so only those whose end we will see may have it."""

    def set(self, mode: Mode, taken: bool) -> None:
        if taken == self.taken or internals.in_backward():
            return
        with internals.mode_stack() as modes:
            if taken:
                # Beneath the user's modes, which expect to be popped in the order that they were pushed.
                modes.insert(int(bool(modes) and internals.must_be_lowest(modes[0])), mode)
                self.taken = True
            elif mode in modes:  # it is not while it is handling a call
                modes.remove(mode)
                self.taken = False
