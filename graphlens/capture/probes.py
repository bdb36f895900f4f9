"""The few looks that graphlens takes at values. No value is ever written to the trace."""

import math

import torch
from torch import Tensor

from graphlens.capture import internals
from graphlens.capture.saved import PLAIN

SAMPLE_SIZE = 256
FLOATS = frozenset((torch.float32, torch.float64, torch.float16, torch.bfloat16))

Extremes = tuple[Tensor, Tensor]


class Quietly:
    """Keeps our own ops from autograd, from dispatch modes and from CUDA's warnings about synchronising."""

    __slots__ = ("debug_mode", "dispatch", "grad_mode")

    def __enter__(self) -> None:
        self.grad_mode = torch.is_grad_enabled()
        self.debug_mode = internals.swap_sync_debug_mode(0)
        internals.set_grad_enabled(False)
        self.dispatch = internals.no_dispatch() if internals.dispatch_mode_count() else None
        if self.dispatch:
            self.dispatch.__enter__()

    def __exit__(self, *details: object) -> None:
        if self.dispatch:
            self.dispatch.__exit__(None, None, None)
        internals.set_grad_enabled(self.grad_mode)
        if self.debug_mode:
            internals.swap_sync_debug_mode(self.debug_mode)


def readable(tensor: Tensor | None) -> Tensor | None:
    """The dense tensor that holds the values, if looking at them is safe. A profiler would list our ops."""
    if tensor is None or internals.is_profiling() or tensor.is_nested or internals.is_transformed(tensor):
        return None
    if type(tensor) not in PLAIN or tensor.layout is not torch.strided:
        tensor = next(iter(internals.dense_parts(tensor)), None)
        if tensor is None or internals.has_custom_dispatch(tensor):
            return None
    if not tensor.is_cpu and (not tensor.is_cuda or torch.cuda.is_current_stream_capturing()):
        return None
    has_data = tensor.numel() and internals.has_data(tensor)  # FSDP empties storages
    return tensor if has_data and not tensor.is_quantized else None


def floats(tensor: Tensor | None) -> Tensor | None:
    return readable(tensor) if tensor is not None and tensor.dtype in FLOATS else None


def extremes(tensor: Tensor | None) -> Extremes | None:
    """The least and the greatest value, left on the device until `magnitude` asks."""
    dense = floats(tensor)
    if dense is None:
        return None
    with Quietly():
        return torch.aminmax(dense)


def magnitudes(found: list[Extremes] | list[Extremes | None]) -> list[float | None]:
    """For each, the largest absolute value, or NaN if there is one."""
    with Quietly():
        return [each and max(-each[0].item(), each[1].item()) for each in found]


def magnitude(found: Extremes | None) -> float | None:
    return magnitudes([found])[0]


def is_nonfinite(size: float | None) -> bool:
    return size is not None and not math.isfinite(size)


def sample(tensor: Tensor | None) -> Tensor | None:
    """A copy of a few values from all over the tensor."""
    dense = floats(tensor)
    if dense is None:
        return None
    with Quietly():
        if not dense.is_contiguous():
            return dense[tuple(slice(None, None, size // 6 + 1) for size in dense.shape)].clone()
        stride = dense.numel() // SAMPLE_SIZE | 1
        return dense.as_strided((dense.numel() // stride,), (stride,)).clone()


def are_equal(first: Tensor | None, second: Tensor | None) -> bool:
    if first is None or second is None or (first.device, first.dtype) != (second.device, second.dtype):
        return False
    with Quietly():
        return torch.equal(first, second)


def checksum(tensor: Tensor) -> str | None:
    dense, some = readable(tensor), sample(tensor)
    if dense is None:
        return None
    with Quietly():
        return repr((dense.sum().item(), None if some is None else some.tolist()))
