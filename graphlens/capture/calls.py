"""Calls of modules: which one an op belongs to, where new ones turn up, and which repeat an earlier one."""

import bisect
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from types import FrameType, MethodType
from typing import Any, NamedTuple

from torch import Tensor, is_grad_enabled, nn

from graphlens.capture import internals, probes
from graphlens.capture.growth import Growth
from graphlens.capture.guard import Guard
from graphlens.capture.interludes import CallSite, Interludes
from graphlens.capture.leaves import has_parameters
from graphlens.capture.names import name_everything
from graphlens.capture.saved import tensors_in
from graphlens.capture.schedule import ITERATIONS
from graphlens.capture.shims import Args, Kwargs, Observation, hide_our_frames, unseen
from graphlens.capture.tape import Tape
from graphlens.trace.records import Call, Repeat

DEEPEST_CALL = 24
MOST_COMPARISONS = 8
TIMES_TO_SEE_A_PILE = 5
FIRST_OPS = 32
"""Enough to get past the leaves that a call meets first."""
CALLS_BEFORE_A_CENSUS = (4, 8, 32, 128)
"""Of one site with no step in between, as in an evaluation."""


class Result(NamedTuple):
    call: int
    wiring: tuple[bool, ...]
    """What requires a gradient."""
    sample: Tensor | None


class Calls:
    def __init__(self, tape: Tape, growth: Growth, sync: Callable[[], None]) -> None:
        self.tape = tape
        self.growth = growth
        self.sync = sync
        self.log, self.schedule, self.leaves = tape.log, tape.schedule, tape.values.leaves
        self.interludes = Interludes(tape)
        self.count = 0
        self.is_in_data_worker = False
        self.sites: set[CallSite] = set()
        """Those that need no more tracing."""
        self.traced_at: dict[CallSite, list[int]] = {}
        """Where on the tape the others have been traced."""
        self.step_ends: list[int] = []
        """Where on the tape the traced steps have ended."""
        self.inner: set[int] = set()
        """The ids of modules that have been seen called by another."""
        self.since_step = self.previous = 0
        self.usual = 16
        """More calls with gradients than this between two steps are news."""
        self.outermost: Counter[int] = Counter()
        self.searched: set[int] = set()
        self.results: dict[int, dict[int, Result]] = {}
        """Since the last update, by module and stack."""

    def begin_step(self) -> None:
        self.usual = max(self.usual, 2 * self.since_step)
        self.since_step = self.previous = 0
        if self.schedule.tracing:
            self.step_ends.append(self.log.at)
        if self.outermost:
            self.outermost.clear()

    def notice(self, site: CallSite, module: nn.Module) -> None:
        """A call that is new, or that comes while tracing is on, has just gone off or is waiting to go on."""
        if internals.in_backward() or internals.is_building_a_program():
            self.sites.add(site)
            return
        if self.is_in_data_worker and not (self.schedule.step or self.schedule.tracing or has_parameters(module)):
            self.sites.add(site)
            self.since_step = 0
            return
        *_, builds_graph = site
        if builds_graph and self.schedule.is_interrupted and has_parameters(module):  # unlike a transform of data
            self.schedule.resume()
        is_outermost = not self.tape.context.call
        if self.schedule.is_provisional and is_outermost and self.interludes.is_over_at(site):
            self.schedule.withdraw()
            self._settle(self.interludes.calls.keys() - {site} if builds_graph else self.interludes.calls)
        if site not in self.sites:
            is_followed = self.schedule.sight(site, site not in self.traced_at)
            if self._needs_tracing(site):
                self._trigger(site, "call site", 1 if site in self.traced_at else ITERATIONS)
            elif not is_followed:
                self.sites.add(site)
            if self.schedule.tracing:
                self.traced_at.setdefault(site, []).append(self.log.at)
        elif self.since_step > self.usual:
            self.usual *= 4
            self.schedule.trigger("many calls")
        self.sync()

    def _trigger(self, site: CallSite, reason: str, iterations: int) -> None:
        """A call without gradients is mostly an evaluation's, unless it used to have them."""
        place, outer, builds_graph = site
        if builds_graph or (not self.tape.context.call and (place, outer, True) in self.traced_at):
            self.schedule.trigger(reason, iterations)
        else:
            self.schedule.trigger_provisionally(reason, iterations)

    def _settle(self, sites: Iterable[CallSite]) -> None:
        for site in sites:
            self.sites.add(site)
            self.schedule.recurrences.followed.pop(site, None)

    def _needs_tracing(self, site: CallSite) -> bool:
        """A graph that is wasted only once is no fault, and it takes more to show that graphs pile up."""
        times, (*_, builds_graph) = self.traced_at.get(site, []), site
        if len(times) < 1 + builds_graph:
            return True
        next_step = bisect.bisect(self.step_ends, times[0])
        first_ops = range(times[0], min(times[0] + FIRST_OPS, times[-1], *self.step_ends[next_step : next_step + 1]))
        return len(times) < TIMES_TO_SEE_A_PILE and any(map(self.tape.values.lifetimes.ops.get, first_ops))

    def observe(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        tape, context, module = self.tape, self.tape.context, args[0]
        if not tape.is_listening() or context.function_inputs is not None:
            return
        stack = tape.stacks.of(caller, context.anchor)
        if self.leaves.modules.get(module) is None:
            self._name(module, caller)
        known = self.leaves.module(module)
        inputs = tensors_in((args[1:], kwargs), 4)
        read = tuple(value.op for tensor in inputs if (value := tape.values.read(tensor, stack)))
        wiring = (is_grad_enabled(), *(tensor.requires_grad for tensor in inputs))
        (self.inner.add if context.call else self.inner.discard)(id(module))
        if not context.call and wiring[0]:
            self._count_outermost(stack, caller)
        self.count += 1
        call = Call(
            self.count, self.log.at, known.record.id, stack, context.call, read, vars(module).get("training", True)
        )
        self.log.add(call)
        outer = context.call, context.module, context.module_id, context.anchor
        context.call, context.module, context.module_id, context.anchor = call.id, module, call.module, (caller, stack)
        context.depth += 1
        try:
            result, error = yield
            if error:
                tape.crashes.in_operation(error, stack, [])
            elif tape.is_listening() and (outputs := tensors_in(result)):
                for output in outputs:
                    tape.values.read(output, stack)  # a scripted or compiled module's nodes belong to this call
                if known.has_parameters and self.schedule.may_read(outputs[0]):
                    self._compare(call, Result(call.id, wiring, probes.sample(outputs[0])))
        finally:
            context.call, context.module, context.module_id, context.anchor = outer
            context.depth -= 1

    def has_room_for(self, module: nn.Module) -> bool:
        """Each call that is observed adds frames to the stack, which a recursive model may need for itself."""
        depth = self.tape.context.depth
        return depth < DEEPEST_CALL or (depth == DEEPEST_CALL and not internals.children(module))

    def _name(self, module: nn.Module, caller: FrameType) -> None:
        context = self.tape.context
        if context.module is None:
            name_everything(caller, self.tape.stacks, self.leaves)
        else:
            children = internals.children(context.module).items()
            key = next((key for key, child in children if child is module), type(module).__name__)
            self.leaves.module(module, f"{self.leaves.module(context.module).record.name}.{key}")

    def _count_outermost(self, stack: int, caller: FrameType) -> None:
        self.outermost[stack] += 1
        if self.outermost[stack] in CALLS_BEFORE_A_CENSUS:
            self.growth.census()
            if stack not in self.searched:
                self.searched.add(stack)
                self.growth.look_for_holders(caller)

    def _compare(self, call: Call, result: Result) -> None:
        others, gist = self.results.setdefault(call.module, {}), self.tape.stacks.gists[call.stack]
        for stack, earlier in others.items():
            is_apart = stack != call.stack and earlier.call < call.id  # a later id would be a call inside this one
            is_same = is_apart and probes.are_equal(earlier.sample, result.sample)
            if is_same and probes.magnitude(probes.extremes(result.sample)):  # zeros are equal by chance
                repeat = Repeat(call.id, earlier.call, earlier.wiring != result.wiring)
                if (fact := ("repeat", gist)) not in self.log.facts:
                    self.schedule.look_longer()
                self.log.add(repeat, fact)
                break
        else:
            if ("repeat", gist) in self.log.facts:  # the rule has to hear that it does not always
                self.log.note("no repeat", gist)
        others[call.stack] = result
        if len(others) > MOST_COMPARISONS:
            del others[next(iter(others))]


class CallWatch:
    """Takes the place of `Module._call_impl`. Outside traced steps it hands out torch's own method, and so
    leaves no frame on the stack. Code that asks the class, as torch.compile does, gets torch's function."""

    def __init__(self, guard: Guard, calls: Calls) -> None:
        self.guard = guard
        self.calls, self.schedule = calls, calls.schedule
        self.original = getattr(nn.Module, internals.MODULE_CALL)
        self.traced = guard.wrap(self.original, calls.observe)
        self.alert = True
        """Whether every call needs a closer look, since tracing is on or a thread has yet to turn it off."""

    @unseen
    def __get__(self, module: nn.Module | None, owner: type | None = None) -> Any:
        try:
            if module is None:
                return self.original
            calls, builds_graph = self.calls, is_grad_enabled()
            calls.since_step = count = calls.since_step + builds_graph
            is_due = self.alert or count > calls.usual or (builds_graph and self.schedule.is_interrupted)
            # Looking at the caller costs more than all the rest, so it is left out where news is unlikely: for a
            # part of another module, and from a module's third call in a row. `previous` is negative after the first.
            if is_due or ((key := id(module)) not in calls.inner and key != calls.previous):
                calls.previous = id(module) if calls.previous == -id(module) else -id(module)
                frame = sys._getframe(1)
                if frame.f_code is internals.MODULE_CALLER and (caller := frame.f_back):
                    site = id(caller.f_code) + caller.f_lasti, (caller.f_back or caller).f_lasti, builds_graph
                    if is_due or site not in calls.sites:
                        self.guard.run(calls.notice, site, module)
                        if self.schedule.tracing and calls.has_room_for(module):
                            return MethodType(self.traced, module)
            return MethodType(self.original, module)
        except BaseException as error:
            hide_our_frames(error)
            raise
