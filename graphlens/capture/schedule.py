"""Decides which iterations are traced. It goes by counts alone, so that two runs record the same."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from itertools import chain

from torch import Tensor

from graphlens.capture.far_updates import FarUpdates
from graphlens.capture.recurrences import Recurrences
from graphlens.capture.sampling import SAMPLE_PERIOD, Sampling
lazy from graphlens.capture.history import Series

FIRST_ITERATIONS = 2
ITERATIONS = 3
"""For a window that something new has opened."""
AROUND = 2
"""For a window around something that is expected."""
MOST_ITERATIONS = 64
"""For a warm-up, and for a window that waits for an update."""
WARM_UP_WORK = 900
"""In ops, nodes and looks at parameters, with 10 kB of saved tensors counted as one. So small programs get longer."""
HEAVY_WORK = 60_000
"""In ops. A window that has done this much ends with its second iteration."""
MUCH_WORK = 500
MOST_OPS_PER_STEP = 250_000
MOST_IDLE_OPS = 10_000
"""Ops since the last step that built no living node: an evaluation, or the rollout of a policy."""
MOST_IDLE_OPS_IN_A_SAMPLE = 1000
FREE_TRIGGERS = 2
FOLLOW_UPS = 3


class Schedule:
    def __init__(self, forced: tuple[int, int] | None, last_step: int, on_change: Callable[[], None]) -> None:
        self.forced = forced
        self.last_step = last_step
        self.on_change = on_change
        self.tracing = False
        self.routine = False
        """The window is a sample, which is dropped unless it shows something new."""
        self.is_provisional = False
        """The window has had no step yet, and was opened only for what is mostly harmless."""
        self.is_interrupted = False
        """The window was closed for being idle, and goes on when a layer is next called with gradients."""
        self.can_resume = True
        self.step = 0
        self.iteration = 0
        self.resumed_in = -1
        self.quiet_through = 0
        """No step up to this one is traced, makes tracing due, or is one too many."""
        self.next_sample = SAMPLE_PERIOD
        self.triggers: Counter[str] = Counter()
        self.quiet_until: dict[str, int] = {}
        self.has_optimizer = False
        self.is_erratic = False
        """The graph keeps changing, so what is rare in it comes by chance, and cannot be expected."""
        self.sampling, self.far, self.recurrences = Sampling(), FarUpdates(), Recurrences()
        self.warming_up = True
        self._reset_window()

    def _reset_window(self) -> None:
        self.opened = self.last_update = self.last_iteration = self.iteration
        self.last_untraced = self.step
        self.updates: defaultdict[int, list[int]] = defaultdict(list)
        """The iterations of each site's updates."""
        self.ops = self.work = 0
        self.wanted_updates = 2
        self.wants_no_gaps = False

    def open(self, iterations: int = ITERATIONS, *, routine: bool = False) -> None:
        if not self.tracing:
            self._reset_window()
        self.routine, self.last_iteration = routine, max(self.last_iteration, self.iteration + iterations)
        self.is_provisional = False
        self._turn_on()

    def follow_up(self) -> None:
        """What a sample has come upon may come with each far-off update, or at each round number."""
        self.far.follow()
        if not self.is_erratic:
            self.recurrences.expect(*(self.opened + 1 + SAMPLE_PERIOD * times for times in range(1, FOLLOW_UPS + 1)))

    def _turn_on(self) -> None:
        if not self.tracing:
            self.tracing, self.is_interrupted, self.quiet_through = True, False, 0
            self.on_change()

    def interrupt(self, is_new: Callable[[], bool]) -> None:
        """Without going on afterwards, a loop with a long rollout before each step would have no step traced."""
        self._extend_if(is_new)
        if self.can_resume and not self.is_forced(self.step + 1) and (self.routine or not self.wants_no_gaps):
            self.is_interrupted = self.iteration > self.resumed_in
            self.close()

    def withdraw(self) -> None:
        """It has seen no step, so it does not stand for a sample."""
        next_sample = self.next_sample
        self.close()
        self.next_sample = next_sample

    def resume(self) -> None:
        self.resumed_in = self.iteration
        self._turn_on()

    def look_longer(self) -> None:
        """For what is a fault only if it happens again."""
        if self.tracing and not self.routine:
            self.wanted_updates, self.is_provisional = ITERATIONS + 1, False
            self.last_iteration = max(self.last_iteration, self.opened + ITERATIONS + 1)

    def look_between_steps(self) -> None:
        """For what is a fault only if nothing else happens from an update to the next step."""
        self.wants_no_gaps = self.resumed_in >= self.opened
        self.look_longer()

    def warm_up(self) -> None:
        self.warming_up = True
        self._reset_window()
        self.open(FIRST_ITERATIONS)

    def close(self) -> None:
        if self.tracing:
            self.tracing = self.is_provisional = False
            self.warming_up = self.warming_up and not self.step
            is_small = self.ops + self.work <= MUCH_WORK * max(self.iteration - self.opened, 1)
            self.next_sample = self.sampling.next_after(self.iteration, self._round(), is_small)
            self.on_change()

    def _round(self) -> int:
        """The iterations from one update to the next, as far as this window shows."""
        gaps = [iterations[-1] - iterations[-2] for iterations in self.updates.values() if len(iterations) > 1]
        if gaps:
            return max(min(gaps), 1)
        return MOST_ITERATIONS if self.routine and self.iteration - self.opened >= MOST_ITERATIONS else 1

    def trigger(self, reason: str, iterations: int = ITERATIONS, *, routine: bool = False) -> None:
        """Something new has happened. Each reason has to wait twice as long every time."""
        self.is_provisional = False
        if (routine and self.tracing) or self._is_covered(iterations):
            return
        if self.step >= self.quiet_until.get(reason, 0):
            self.triggers[reason] += 1
            excess = self.triggers[reason] - FREE_TRIGGERS
            self.quiet_until[reason] = self.step + (16 << excess if excess > 0 else 0)
            self.open(iterations, routine=routine)

    def trigger_provisionally(self, reason: str, iterations: int) -> None:
        stands_alone = self.is_provisional or not (self.tracing or self.is_interrupted)
        self.trigger(reason, iterations)
        self.is_provisional = stands_alone and self.tracing

    def sight(self, key: Hashable, is_news: bool) -> bool:
        """Of something that may be rare. Returns whether further sightings are wanted."""
        if key in self.recurrences.followed:
            self.recurrences.see_again(key, self.iteration, self.tracing)
            self.quiet_through = 0  # so that the next step works it out again
        elif is_news:
            self.recurrences.follow(key, self.iteration, self.tracing)
        return key in self.recurrences.followed

    def _is_covered(self, iterations: int) -> bool:
        """Whether the open window will do. In the first iteration everything is new, so that asks for no more."""
        is_starting = self.iteration <= 1 and iterations <= ITERATIONS
        is_long_enough = self.iteration + iterations <= self.last_iteration + 1
        return self.tracing and not self.routine and (is_starting or is_long_enough)

    def begin_step(self, series: Series) -> None:
        """An iteration ends when a series comes for the second time."""
        self.step += 1
        self.is_provisional = False
        if series.iteration == self.iteration:
            self.iteration += 1
        series.iteration = self.iteration

    def end_step(self, is_new: Callable[[], bool]) -> None:
        if self.iteration + 1 >= self.far.next():
            self._meet_far_update()
        if self.iteration + 1 >= self.recurrences.next():
            self.recurrences.arrive(self.iteration + 1)
            self.open(AROUND)
        if self.is_forced(self.step + 1):
            self.open(1)
        elif self.is_interrupted:  # the step that it was to go on for has called no layer
            self.can_resume = False
            self.open(1 if self.routine else FIRST_ITERATIONS, routine=self.routine)
        elif not self.tracing:
            if self.iteration >= self.next_sample:
                self.sampling.turn += 1
                self.open(1, routine=True)
            else:
                self._look_ahead()
        else:
            # One iteration more than asked for, so that the last one's update is seen even if made by hand.
            if self._waits_in_vain() or (self._has_had_enough(extra=1) and not self.has_optimizer):
                self._finish(is_new)

    def _waits_in_vain(self) -> bool:
        is_overdue = self.iteration - self.last_update > MOST_ITERATIONS
        return self.iteration > self.last_iteration and (is_overdue or self.far.foresees_all_updates(self.iteration))

    def note_far_update(self, optimizer: int, wait: int, earlier_wait: int) -> None:
        self.far.note(optimizer, self.iteration, wait, earlier_wait)
        self.quiet_through = 0  # so that the next step works it out again

    def _meet_far_update(self) -> None:
        is_wanted, is_sample = self.far.arrive(self.iteration + 1)
        if is_wanted:
            self.open(AROUND, routine=is_sample and (self.routine or not self.tracing))

    def end_update(self, site: int, is_new: Callable[[], bool]) -> None:
        (iterations := self.updates[site]).append(self.iteration)
        self.last_update, self.is_provisional = self.iteration, False
        is_done = len(iterations) >= self.wanted_updates and self._has_had_enough() and not self._awaits_another_site()
        if is_done and not self.is_forced(self.step + 1):
            self._finish(is_new)

    def _awaits_another_site(self) -> bool:
        """The last optimizer of an iteration has to be seen as often as the first."""
        due = (each for each in self.updates.values() if each[-1] == self.iteration - 1)
        return not self.routine and any(len(each) < self.wanted_updates for each in due)

    def early_iterations(self) -> range:
        """The window's first half, short of its last round."""
        last_updates = sorted(chain.from_iterable(self.updates.values()))[-2:]
        return range(self.opened, min([(self.opened + self.iteration) // 2, *last_updates]))

    def wants_values_of_update(self) -> bool:
        """A sample opens before an update, but only to see which gradients that one uses, not their values."""
        return not self.routine or self.step > self.last_untraced

    def may_read(self, tensor: Tensor) -> bool:
        """Reading values from a GPU waits for it, which a steady run must not do."""
        return tensor.is_cpu or not self.routine

    def _look_ahead(self) -> None:
        """There is at least one step to an iteration, so this may fall short, and is then worked out again."""
        next_window = min(self.next_sample, self.far.next() - 1, self.recurrences.next() - 1)
        self.quiet_through = min(self.step + next_window - self.iteration - 1, self.last_step)
        if self.forced and self.step < self.forced[1]:
            self.quiet_through = min(self.quiet_through, self.forced[0] - 2)

    def is_forced(self, step: int) -> bool:
        return self.forced is not None and self.forced[0] <= step <= self.forced[1]

    def _has_had_enough(self, extra: int = 0) -> bool:
        if self.ops > HEAVY_WORK:
            return self.iteration - self.opened >= 2
        has_work_to_spare = self.warming_up and self.ops + self.work < WARM_UP_WORK
        if has_work_to_spare and self.iteration - self.opened < MOST_ITERATIONS:
            return False
        return self.iteration >= self.last_iteration + extra

    def _finish(self, is_new: Callable[[], bool]) -> None:
        if not self._extend_if(is_new):
            self.close()

    def _extend_if(self, is_new: Callable[[], bool]) -> bool:
        """A sample that has shown something new becomes a whole window."""
        if is_worth_it := self.routine and is_new():
            self.open()
            self.look_longer()
            self.follow_up()
        return is_worth_it
