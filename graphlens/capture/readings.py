"""What a traced update did to its parameters, judged by a few values from before and after it."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.optim import LBFGS, Optimizer

from graphlens.capture import probes
from graphlens.capture.leaves import Trainer

NOISE = 1e-3
"""A gradient this small beside the largest may be rounding error, as that of a bias which cancels.

One this small beside the first is that of a fit which has converged.
"""


class Reading:
    """The parameters of a traced update, as they were before it."""

    def __init__(
        self, parameters: list[Tensor], may_read: Callable[[Tensor], bool], at: int, reads_after: bool, is_first: bool
    ) -> None:
        """Gradients are read after an update that has a closure, or that was not traced when it began.

        The first update that is traced has no earlier rate to go by, so it is not checked for a stall.
        """
        self.parameters, self.at, self.reads_after = parameters, at, reads_after
        moving = [each for each in parameters if each.requires_grad and (reads_after or each.grad is not None)]
        self.readable = list(filter(may_read, moving))
        self.samples = [] if is_first else [probes.sample(parameter) for parameter in self.readable]

    def read_gradients(self) -> None:
        self.used = [parameter for parameter in self.parameters if parameter.grad is not None]
        self.sizes = probes.magnitudes([probes.extremes(parameter.grad) for parameter in self.readable])

    def check_for_stalls(self, optimizer: Optimizer, trainer: Trainer) -> tuple[list[Tensor], list[Tensor]]:
        """The parameters whose gradient is more than noise, and those of them that should have moved but have not."""
        largest = max((size for size in self.sizes if size and not probes.is_nonfinite(size)), default=0.0)
        trainer.first_gradient = trainer.first_gradient or largest
        checked, stalled = [], []
        if _has_settled_rate(optimizer, trainer):
            for parameter, sample, size in zip(self.readable, self.samples, self.sizes):
                if size and sample is not None and size > largest * max(NOISE, 8 * torch.finfo(sample.dtype).eps):
                    checked.append(parameter)
                    is_unmoved = probes.are_equal(sample, probes.sample(parameter))
                    if is_unmoved and not _has_converged(parameter, optimizer, NOISE * trainer.first_gradient):
                        stalled.append(parameter)
        return checked, stalled


def _has_settled_rate(optimizer: Optimizer, trainer: Trainer) -> bool:
    """A rate of zero stalls on purpose, and one that is warming up will not stall for long."""
    rates = [group.get("lr") for group in optimizer.param_groups]
    earlier, trainer.rates = trainer.rates, tuple(map(_number, rates))
    return bool(earlier) and all(0 < rate <= before for rate, before in zip(trainer.rates, earlier))


def _has_converged(parameter: Tensor, optimizer: Optimizer, noise: float) -> bool:
    """Its gradient has died away or is balanced by weight decay; or the optimizer is one that stops by itself."""
    gradient, value = (
        probes.magnitude(probes.extremes(probes.sample(each))) or 0 for each in (parameter.grad, parameter)
    )
    decays = {0, *(_number(group.get("weight_decay")) for group in optimizer.param_groups)}
    return isinstance(optimizer, LBFGS) or any(abs(gradient - decay * value) <= noise for decay in decays)


def _number(setting: object) -> float:
    return setting if isinstance(setting, float | int) else 0
