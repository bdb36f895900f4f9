"""Everything that capture attaches to torch, and when each part is in place."""

import functools
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, ClassVar

import torch
import torch.fx.traceback
from torch import nn
from torch.optim import Optimizer

from graphlens.capture import internals, ops
from graphlens.capture.calls import CallWatch
from graphlens.capture.mode import Mode, Seat, blind_to_our_mode
from graphlens.capture.shims import (
    Args,
    Kwargs,
    Observation,
    Observer,
    Patches,
    Unbound,
    hide_our_frames,
    unseen,
    without_our_frames,
)
from graphlens.capture.snapshots import Snapshots
from graphlens.capture.steady import Model
from graphlens.capture.steps import Pass
from graphlens.capture.tripwire import tripwire
from graphlens.imports import ImportWatch
from graphlens.trace.records import Compiled
lazy from graphlens.capture.recorder import Recorder

HOOK_KEY = "graphlens"


@unseen
def _enter_compiled_call() -> Callable[[], object]:
    """It stays with a compiled function for good, so it has to find whichever capture is current."""
    hooks = Hooks.current
    if hooks is None:
        return lambda: None
    hooks.guard.run(hooks.count_compiled_call, 1)
    return functools.partial(hooks.guard.run, hooks.count_compiled_call, -1)


class Hooks:
    current: ClassVar[Hooks | None] = None

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.guard, self.tape, self.schedule = recorder.guard, recorder.tape, recorder.schedule
        self.mode, self.seat = Mode(self.guard, self.tape), Seat()
        self.seated = 0
        """Threads that have the mode on their stack."""
        self.compiled_calls = 0
        self.has_compiled = False
        self.is_settled = False
        """Whether nothing but the schedule has changed since the last `sync`."""
        self.installed = False
        self.blind_checks: dict[object, Callable[..., bool]] = {}
        self.undo: list[Callable[[], object]] = []
        self.always, self.eager, self.tracing = Patches(), Patches(), Patches()
        self.snapshots = Snapshots(self.tape, self.resettle)
        self.aliased = Patches()
        """While tracing is off and aliases of parameters are kept, which may be about to be used."""
        self._wrap(self.aliased, nn.Module, "named_parameters", self.snapshots.observe_use_of_parameters)
        self._wrap(self.aliased, torch.no_grad, "__enter__", self.snapshots.observe_use_of_parameters)
        self.call_watch = CallWatch(self.guard, recorder.calls)
        self.eager.add(nn.Module, internals.MODULE_CALL, self.call_watch)
        self._wrap(self.eager, internals.DEFAULT_DEVICE_MODE, "__exit__", self._observe_end_of_default_device)
        self.optimizer_hooks = self._optimizer_hooks()
        self._patch_always()
        self._patch_while_tracing()

    def _wrap(self, patches: Patches, owner: Any, name: str, observer: Observer, unless: str = "") -> None:
        patches.add(owner, name, self.guard.wrap(getattr(owner, name), observer, unless))

    def _patch_always(self) -> None:
        engine = self._engine()
        for owner in internals.ENGINE_OWNERS:
            self.always.add(owner, internals.ENGINE, engine)
        self.always.add(torch.fx.traceback, "format_stack", without_our_frames(torch.fx.traceback.format_stack))
        self._wrap(self.always, Optimizer, "add_param_group", self.recorder.updates.observe_new_group)
        self._wrap(self.always, nn.Module, "state_dict", self.snapshots.observe_state_dict, unless="destination")
        self._wrap(self.always, nn.Module, "load_state_dict", self.snapshots.observe_load)
        self._wrap(self.always, torch.utils, "swap_tensors", self.snapshots.observe_swap)
        self._wrap(self.always, threading.Thread, internals.THREAD_BODY, self._observe_thread)
        self._wrap(self.always, internals.DATA_WORKER, "__init__", self._observe_data_worker)

    def _patch_while_tracing(self) -> None:
        blind = self.blind_checks
        for owner, name in internals.override_checks():
            check = getattr(owner, name)
            if check not in blind:
                blind[check] = blind_to_our_mode(check)
            self.tracing.add(owner, name, blind[check])

        def as_op(name: str, skip: int = 0) -> Observer:
            return lambda caller, args, kwargs: self.tape.observe(ops.kind_named(name), caller, args[skip:], kwargs)

        # The mode is not told of these.
        self.tracing.add(torch, "from_numpy", Unbound(self.guard.wrap(torch.from_numpy, as_op("from_numpy"))))
        self._wrap(self.tracing, type(torch.autograd.Variable), "__call__", as_op("Variable", skip=1))
        self._wrap(self.tracing, type(nn.Parameter), "__call__", as_op("Parameter", skip=1))
        self._wrap(self.tracing, torch.inference_mode, "__enter__", as_op(internals.GRAD_SWITCH))
        for name in ops.COLLECTIVES if torch.distributed.is_available() else ():
            self._wrap(self.tracing, torch.distributed, name, as_op(name))
        self.tracing.add(torch.autograd.Function, "apply", classmethod(self._function_apply()))

    def _engine(self) -> Callable[..., Any]:
        original, guard, steps = getattr(torch.autograd, internals.ENGINE), self.guard, self.recorder.steps
        call_watch, repeat = self.call_watch, steps.steady.repeat

        @functools.wraps(original)
        @unseen
        def run_backward(*args: Any, **kwargs: Any) -> Any:
            try:
                caller = sys._getframe(1)
                found = None if call_watch.alert else guard.run(repeat, caller, args)
                if type(found) is not Model:
                    found = guard.run(steps.begin, caller, args, kwargs, found)
                try:
                    gradients = original(*args, **kwargs)
                except BaseException as error:
                    if found:
                        guard.run(steps.fail, found, error, args[0])
                    raise
                if type(found) is Pass:
                    guard.run(steps.end, found, gradients)
                return gradients
            except BaseException as error:
                hide_our_frames(error)
                raise

        return run_backward

    def _function_apply(self) -> Callable[..., Any]:
        @unseen
        def apply(cls: Any, *args: Any, **kwargs: Any) -> Any:
            try:
                if torch.compiler.is_dynamo_compiling():  # bound while tracing was on, and kept
                    return cls.apply(*args, **kwargs)
                original, caller = internals.APPLY.__get__(None, cls), sys._getframe(1)
                observer = functools.partial(self.tape.observe_function, cls)
                return self.guard.observe(observer, caller, original, args, kwargs)
            except BaseException as error:
                hide_our_frames(error)
                raise

        return apply

    def _optimizer_hooks(self) -> tuple[Callable[..., None], ...]:
        updates = self.recorder.updates

        @unseen
        def before(optimizer: Optimizer, args: Args, kwargs: Kwargs) -> None:
            try:
                updates.running[id(optimizer)] = False
                if self.schedule.tracing:
                    closure = kwargs.get("closure") or (args[1] if len(args) > 1 else None)
                    self.guard.run(updates.before, sys._getframe(1), optimizer, closure is not None)
            except BaseException as error:
                hide_our_frames(error)
                raise

        @unseen
        def after(optimizer: Optimizer, args: Args, kwargs: Kwargs) -> None:
            try:
                self.guard.run(updates.after, sys._getframe(1), optimizer)
            except BaseException as error:
                hide_our_frames(error)
                raise

        return before, after

    def install(self) -> None:
        Hooks.current = self
        self.installed = self.seat.allowed = True
        self.always.set(True)
        self.undo += map(internals.script_override_check, self.blind_checks.values())
        self.undo.append(ImportWatch(internals.DYNAMO, self._follow_compiled_calls).cancel)
        self.sync()

    def uninstall(self) -> None:
        if self.installed:
            Hooks.current, self.installed, self.is_settled = None, False, False
        self.sync()
        self.always.set(False)
        while self.undo:
            self.undo.pop()()

    def resettle(self) -> None:
        self.is_settled = False
        self.sync()

    def sync(self, pause: bool = False) -> None:
        """Brings the patches, and this thread's mode stack, in line with the schedule."""
        tracing, seat = self.schedule.tracing, self.seat
        is_in_line = self.tracing.applied and seat.taken and seat.allowed if tracing else not self.call_watch.alert
        if is_in_line and self.is_settled and not pause:
            return
        eager = self.installed and not self.compiled_calls
        # A program that compiles would have this patch swapped at each step, which costs more than it tells.
        self.eager.set(eager and (tracing or not self.has_compiled))
        self.tracing.set(eager and tracing)
        self.aliased.set(self.eager.applied and not tracing and self.tape.aliases.has_parameter_aliases())
        for table, hook in zip(internals.OPTIMIZER_HOOKS, self.optimizer_hooks):
            if eager:
                table[HOOK_KEY] = hook
            elif table.get(HOOK_KEY) is hook and not self.recorder.failures:  # torch may be iterating over it
                del table[HOOK_KEY]
        self.seated -= seat.taken
        seat.set(self.mode, eager and tracing and seat.allowed and not pause)
        self.seated += seat.taken
        self.call_watch.alert = tracing or self.seated > 0
        self.is_settled = True

    def _follow_compiled_calls(self) -> None:
        """Compiled code sees torch as it would without us, so it neither breaks nor recompiles."""

        def observe(caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
            yield
            internals.entry_hooks(args[0]).append(_enter_compiled_call)

        for context in internals.compile_contexts():
            self._wrap(self.always, context, "__init__", observe)

    def count_compiled_call(self, change: int) -> None:
        self.compiled_calls += change
        if not self.has_compiled:
            self.has_compiled = True
            tripwire.trip()  # the compiler must not meet it
            self.recorder.writer.add(Compiled())
        self.resettle()

    def _observe_end_of_default_device(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        """Our mode is beneath that one if it was seated while that one was off the stack, handling `backward`."""
        self.sync(pause=True)
        yield
        self.resettle()

    def _observe_data_worker(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        """A loader starts new workers for each epoch, so each would be traced afresh."""
        if not self.schedule.step and threading.current_thread() is threading.main_thread():
            self.recorder.calls.is_in_data_worker = True
            self.schedule.close()
            self.sync()
        yield from ()

    def _observe_thread(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        self.seat.allowed = True
        if not args[0].daemon:  # a daemon mostly serves data or timers; it gets the mode when it calls a module
            self.sync()
        yield
        self.seat.allowed = False
        self.sync()
