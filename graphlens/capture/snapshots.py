"""Calls that take, restore or swap a model's tensors, and so matter even while tracing is off."""

from collections import Counter
from collections.abc import Callable, Iterable
from types import FrameType

from torch import Tensor

from graphlens.capture.leaves import KnownLeaf
from graphlens.capture.saved import storage_of, tensors_in
from graphlens.capture.shims import Args, Kwargs, Observation
from graphlens.capture.tape import Tape

HABITUAL = 32
WITNESSES = 4
"""Of a state that is taken again and again, as for a moving average, so many tensors stand for all."""


class Snapshots:
    def __init__(self, tape: Tape, sync: Callable[[], None]) -> None:
        self.tape, self.sync = tape, sync
        self.schedule, self.leaves = tape.schedule, tape.values.leaves
        self.sites: set[int] = set()
        self.times: Counter[int] = Counter()
        self.last_taken: dict[int, int] = {}
        """By stack, the iteration."""
        self.witnesses: dict[int, list[int]] = {}
        """Their positions in the state that each stack takes."""

    def observe_state_dict(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        if len(args) > 1:  # it has a destination, so it is a child's part
            return
        state, _ = yield
        stack, aliases = self.tape.stacks.of(caller), self.tape.aliases
        tensors = tensors_in(state)
        is_habit = self.times[stack] >= HABITUAL and not self.schedule.tracing
        taken = self._parameters(tensors, self.witnesses[stack] if is_habit else range(len(tensors)))
        if not is_habit:
            self.times[stack] += 1
            self.witnesses[stack] = sorted(taken, key=lambda position: not taken[position].steps)[:WITNESSES]
        for position, leaf in taken.items():
            aliases.table.pop(tensor := tensors[position])
            aliases.take(tensor, tensor, stack, "state_dict", leaf, of_gradient=False)
        earlier, self.last_taken[stack] = self.last_taken.get(stack), self.schedule.iteration
        if earlier is None or self.schedule.iteration - earlier > 1:  # samples see what comes in every iteration
            self.schedule.trigger_provisionally("state_dict", 1)
        self.sync()

    def _parameters(self, tensors: list[Tensor], positions: Iterable[int]) -> dict[int, KnownLeaf]:
        detached = (each for each in positions if each < len(tensors) and not tensors[each].requires_grad)
        return {each: leaf for each in detached if (leaf := self.leaves.storages.get(storage_of(tensors[each])))}

    def observe_load(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        aliases = self.tape.aliases
        if any(map(aliases.is_stale, filter(None, map(aliases.table.get, tensors_in((args[1:], kwargs)))))):
            self.schedule.trigger("load_state_dict", 1)
            self.sync()
        yield from ()

    def observe_use_of_parameters(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        if (stack := self.tape.stacks.of(caller)) not in self.sites and self.tape.aliases.has_parameter_aliases():
            self.sites.add(stack)
            self.schedule.trigger("use of parameters", 1)
            self.sync()
        yield from ()

    def observe_swap(self, caller: FrameType, args: Args, kwargs: Kwargs) -> Observation:
        """`swap_tensors` refuses tensors that have weak references."""
        tensors: list[Tensor] = tensors_in((args, kwargs))
        leaves, aliases = self.leaves.table, self.tape.aliases
        known = [leaves.pop(tensor) for tensor in tensors]
        for tensor in tensors:
            for table in (self.tape.values.table, aliases.table, aliases.derived):
                table.pop(tensor)
        yield
        for tensor, leaf in zip(tensors, known):
            if leaf:
                leaves.set(tensor, leaf)
