"""The one door into graphlens's own code."""

import functools
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import FrameType, FunctionType
from typing import Any

from graphlens.capture.internals import is_compiling, no_torch_function, set_eval_frame
from graphlens.capture.interruptions import handler_in
from graphlens.capture.shims import (
    MISSING,
    Args,
    Kwargs,
    Observation,
    Observer,
    Outcome,
    call_from,
    hide_our_frames,
    is_ours,
    unseen,
)
from graphlens.capture.stacks import frames_from

PATIENCE_SECONDS = 0.02


def _start(observer: Observer, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation | None:
    observation = observer(caller, args, kwargs)
    return observation if next(observation, MISSING) is None else None


def _finish(observation: Observation, outcome: Outcome) -> None:
    try:  # noqa: SIM105 - runs for every op
        observation.send(outcome)
    except StopIteration:
        pass


class Guard:
    """Runs graphlens's own code: one thread at a time, hidden from modes and compilers, and its errors from all."""

    def __init__(self, on_failure: Callable[[Exception], None]) -> None:
        self.on_failure = on_failure
        self.active = True
        self.lock = threading.RLock()
        self.runs = 0
        """That are under way."""
        self.standstill: list[tuple[int, int]] = []
        """Where the lock's holder was when another thread last looked."""

    @unseen
    def run(self, action: Callable[..., Any], *args: Any) -> Any:
        prior = set_eval_frame(None)
        try:
            with self._wait() if self.runs else self.lock, no_torch_function():
                self.runs += 1
                try:
                    return action(*args) if self.active else None
                except BaseException as error:
                    handler = handler_in(error)
                    if handler or not isinstance(error, Exception):
                        error.__traceback__ = handler
                        raise
                    self.on_failure(error)
                    return None
                finally:
                    self.runs -= 1
        finally:
            set_eval_frame(prior)

    def _wait(self) -> AbstractContextManager[object]:
        """A signal handler or a finalizer may have stopped the lock's holder, and be waiting for this thread."""
        while not self.lock.acquire(timeout=0 if self.standstill else PATIENCE_SECONDS):
            earlier, self.standstill = self.standstill, _places_outside_our_code()
            if self.standstill and self.standstill != earlier:
                time.sleep(PATIENCE_SECONDS)
            elif self.standstill:
                return nullcontext()
        self.standstill = []
        self.lock.release()
        return self.lock

    @unseen
    def observe(self, observer: Observer, caller: FrameType, function: Any, args: Any, kwargs: Any) -> Any:
        observation = self.run(_start, observer, caller, args, kwargs)
        try:
            if type(function) is FunctionType:  # it may recurse, so it gets no frame more than it must
                result = function(*args, **kwargs)
            else:
                result = call_from(caller, function, args, kwargs)
        except BaseException as error:
            if observation:
                self.run(_finish, observation, (None, error))
            raise
        if observation:
            self.run(_finish, observation, (result, None))
        return result

    def wrap(self, original: Callable[..., Any], observer: Observer, unless: str = "") -> Callable[..., Any]:
        """A call that is given the keyword `unless` goes straight through."""

        @functools.wraps(original)
        @unseen
        def shim(*args: Any, **kwargs: Any) -> Any:
            try:
                if kwargs.get(unless) is not None or is_compiling() or not self.active:
                    return original(*args, **kwargs)
                caller = sys._getframe().f_back or sys._getframe()
                return self.observe(observer, caller, original, args, kwargs)
            except BaseException as error:
                hide_our_frames(error)
                raise

        return shim


def _places_outside_our_code() -> list[tuple[int, int]]:
    """Of the threads that have come in by the door."""
    return [
        (id(top), top.f_lasti)
        for top in sys._current_frames().values()
        if not is_ours(top.f_code) and any(frame.f_code is Guard.run.__code__ for frame in frames_from(top))
    ]
