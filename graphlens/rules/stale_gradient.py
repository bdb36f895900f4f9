"""Updates keep using gradients that earlier updates have used, or gradients are cleared before any update.

`backward()` adds to `.grad`. Without a `zero_grad()` each update follows the sum of all gradients so far.
An optimizer that steps with no new pass repeats its last gradient. With a `zero_grad()` in the wrong place,
the gradients that were meant for the update are lost.

It stays quiet for accumulation, for the by-products that GANs, SAC, SAM and FGSM discard, for gradients that are
copied before they are cleared, and for passes before or after all training: up to ten, or any number in eval mode.

```diff
 model = nn.Linear(8, 1)
 optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

 for _ in range(20):
+    optimizer.zero_grad()
     model(torch.randn(64, 8)).square().mean().backward()
     optimizer.step()  # <-
```
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from graphlens.analysis.lifetimes import NEVER
from graphlens.analysis.process import LeafMask, Process, mask_of, union
from graphlens.analysis.recurrence import recurring
from graphlens.analysis.training import Training, Use
from graphlens.rules.finding import Finding, Related, Severity
from graphlens.trace.records import Step, StepFlag

SEVERITY = Severity.ERROR
HIDDEN_BY = ("untrained-parameter",)
LEAST_SHARE = 0.4
LONGEST_TRIAL = 10


def check(process: Process) -> Iterator[Finding]:
    yield from _used_again(process)
    yield from _cleared_too_soon(process)


def _used_again(process: Process) -> Iterator[Finding]:
    uses = process.ask(Training).uses
    for (stack, _), occasions in [*_by_site(zip(uses, uses)).items(), *_by_site(_with_next(uses)).items()]:
        stale, since = recurring(occasions, lambda use: use.stale, LEAST_SHARE)
        if stale:
            is_own = stale[0].stack == stack
            names, amount = process.describe(union(use.stale for use in uses if use.stack == stale[0].stack))
            times = f"{len(stale)} of {since} traced updates"
            step = max(stale[0].steps, default=0)
            backward = process.places.of(process.step_at[step].stack if step else 0)
            yield Finding(
                f"the gradients of {names} are not cleared between updates ({amount}, {times})",
                process.places.of(stack),
                "this uses gradients that it has used before"
                if is_own
                else "the next update uses these gradients again",
                "call zero_grad() after each update." if stale[0].applied else "set .grad to None after each update.",
                [Related(backward, "this adds to them")],
                step,
                leaves=stale[0].stale,
                caption="uses old gradients of these again",
                subjects={
                    ("optimizer", each.applied.optimizer)
                    for each in stale[-1:]
                    if each.applied and each.stale & ~each.supplied
                },
            )
            return


def _by_site(pairs: Iterable[tuple[Use, Use]]) -> dict[tuple[int, int], list[Use]]:
    """The second of each pair, under the site of the first."""
    sites = defaultdict(list)
    for site, use in pairs:
        sites[site.stack, site.held].append(use)
    return sites


def _with_next(uses: list[Use]) -> Iterator[tuple[Use, Use]]:
    """A rare update, as for the last batches of an epoch, may be the only one that lacks its `zero_grad`."""
    last: dict[LeafMask, Use] = {}
    for use in uses:
        if use.held in last and last[use.held].stack != use.stack:
            yield last[use.held], use
        last[use.held] = use


def _cleared_too_soon(process: Process) -> Iterator[Finding]:
    training = process.ask(Training)
    for steps in process.series.values():
        fates = [step.index for step in steps if step.index in training.fates and step.flags & StepFlag.ACCUMULATES]
        lost, since = recurring(fates, partial(_lost, training), LEAST_SHARE)
        if lost and not _is_read_by_hooks(process) and not _is_apart_from_training(training, steps):
            times = f"{len(lost)} of {since} traced steps"
            step, leaves = lost[0], _lost(training, lost[0])
            names, amount = process.describe(leaves)
            yield Finding(
                f"the gradients of {names} are cleared before any update uses them ({amount}, {times})",
                process.places.of(training.fates[step].cleared_at),
                "cleared here",
                "clear them only after the update, or before the first backward pass that is meant for it.",
                [Related(process.places.of(steps[0].stack), "computed here")],
                step,
                leaves=leaves,
                caption="clears the gradients of these too soon",
            )


def _lost(training: Training, step: int) -> LeafMask:
    fate = training.fates[step]
    cleared = fate.cleared & ~mask_of(training.process.passes[step].empty)  # a hook has taken those elsewhere
    if update := training.before_empty_update.get(step):
        return cleared & update.held
    served_a_purpose = fate.used or fate.looked_at or fate.waiting & training.learning
    return 0 if served_a_purpose else cleared & training.learning


def _is_apart_from_training(training: Training, steps: list[Step]) -> bool:
    """A few passes before or after all updates, to time or to try something; or, as for Grad-CAM, any in eval mode."""
    process, first, last = training.process, steps[0].index, steps[-1].index
    has_earlier, has_later = training.has_update_between(0, last + 1), training.has_update_between(first, NEVER)
    if has_earlier == has_later:
        return False
    ops = (op for step in steps if step.index in process.passes for op in process.passes[step.index].ops)
    modes = {call.training for op in ops if op in process.ops and (call := process.calls.get(process.ops[op].call))}
    return modes == {False} or len(steps) <= min(LONGEST_TRIAL, len(process.steps) // 2)


def _is_read_by_hooks(process: Process) -> bool:
    return any(op.name == "BackwardHookFunction.apply" for op in process.ops.values())
