"""The few looks that graphlens takes at values. No value is ever written to the trace."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from graphlens.capture import internals

SAMPLE_SIZE = 256
FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)

Extremes = tuple[Tensor, Tensor]


@contextmanager
def quietly() -> Iterator[None]:
    """Keeps our own ops from autograd, from dispatch modes and from CUDA's warnings about synchronising."""
    debug_mode = torch.cuda.is_initialized() and torch.cuda.get_sync_debug_mode()
    grad_mode = torch.is_grad_enabled()
    torch._C._set_grad_enabled(False)
    try:
        if debug_mode:
            torch._C._cuda_set_sync_debug_mode(0)
        with internals.no_dispatch():
            yield
    finally:
        torch._C._set_grad_enabled(grad_mode)
        if debug_mode:
            torch._C._cuda_set_sync_debug_mode(debug_mode)


def readable(tensor: Tensor | None) -> Tensor | None:
    """The dense tensor that holds the values, if looking at them is safe."""
    if tensor is None or tensor.is_nested or internals.is_transformed(tensor):
        return None
    dense = next(iter(internals.dense_parts(tensor)), None)
    if dense is None or dense.is_meta or dense.is_quantized or internals.has_custom_dispatch(dense):
        return None
    if not dense.numel() or not internals.untyped_storage(dense).nbytes():  # FSDP empties storages
        return None
    if not dense.is_cpu and (not dense.is_cuda or torch.cuda.is_current_stream_capturing()):
        return None
    return dense


def extremes(tensor: Tensor | None) -> Extremes | None:
    """The least and the greatest value, left on the device until `magnitude` asks."""
    dense = readable(tensor)
    if dense is None or dense.dtype not in FLOATS:
        return None
    with quietly():
        return torch.aminmax(dense)


def magnitude(found: Extremes | None) -> float | None:
    """The largest absolute value, or NaN if there is one."""
    if found is None:
        return None
    with quietly():
        least, greatest = found[0].item(), found[1].item()
    return math.nan if math.isnan(least) else max(-least, greatest)


def is_nonfinite(size: float | None) -> bool:
    return size is not None and not math.isfinite(size)


def sample(tensor: Tensor | None) -> Tensor | None:
    """A copy of a few values from all over the tensor."""
    dense = readable(tensor)
    if dense is None or dense.dtype not in FLOATS:
        return None
    with quietly():
        if not dense.is_contiguous():
            dense = dense[tuple(slice(None, None, size // 6 + 1) for size in dense.shape)]
        flat = dense.reshape(-1)
        return flat[:: len(flat) // SAMPLE_SIZE | 1].clone()


def are_equal(first: Tensor | None, second: Tensor | None) -> bool:
    if first is None or second is None or (first.device, first.dtype) != (second.device, second.dtype):
        return False
    with quietly():
        return torch.equal(first, second)


def checksum(tensor: Tensor) -> str | None:
    dense = readable(tensor)
    if dense is None:
        return None
    with quietly():
        some = sample(dense)
        return repr((dense.sum().item(), None if some is None else some.tolist()))
