"""What graphlens knows about torch's operations, by name."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from graphlens.capture.internals import GRAD_SWITCH
from graphlens.capture.saved import tensors_in
from graphlens.capture.shims import Args, Kwargs
from graphlens.trace.naming import node_stem
from graphlens.trace.records import OpFlag


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


IGNORED = _names("""
    size dim ndimension numel nelement stride storage_offset element_size data_ptr get_device __len__ __hash__
    is_contiguous is_floating_point is_complex is_signed is_inference is_pinned is_shared is_conj is_neg
    is_coalesced untyped_storage storage _typed_storage share_memory_ retain_grad register_hook record_stream
    register_post_accumulate_grad_hook backward _is_view _is_zerotensor result_type is_same_size is_set_to
    _has_compatible_shallow_copy_type _parse_to _record_function_enter_new _record_function_exit
    const_data_ptr __dir__ __repr__ __format__ __reduce_ex__ apply_ _assert _assert_async
""")
ACCESSORS = _names("__get__ __set__ __delete__")
PROPERTIES = _names("data grad T mT H mH real imag")
"""All others only describe the tensor."""
SETTERS = _names("data grad requires_grad")

SHAPE_FROM_FIRST = _names("""
    zeros_like ones_like empty_like full_like rand_like randn_like randint_like
    new new_zeros new_ones new_empty new_full new_tensor new_empty_strided
""")
SHAPE_FROM_REST = _names("type_as to expand_as view_as reshape_as resize_as_")
CONSTRUCTORS = _names("""
    tensor as_tensor asarray from_numpy scalar_tensor full full_like new new_full new_tensor fill_ __setitem__
""")
ESCAPES = _names("item tolist numpy __array__ __float__ __int__ __index__ __bool__ __complex__")
ALIASING = _names("detach data numpy __array__")
COLLECTIVES = ("all_gather", "all_gather_into_tensor", "all_gather_single")
REPLACING = _names("""
    copy_ zero_ fill_ set_ normal_ uniform_ random_ exponential_ _foreach_zero_ _foreach_copy_
""") | set(COLLECTIVES)
OTHER_WRITES = _names("""
    __setitem__ __iadd__ __isub__ __imul__ __idiv__ __itruediv__ __ifloordiv__ __imod__ __ipow__
    __iand__ __ior__ __ixor__ __ilshift__ __irshift__
""") | set(COLLECTIVES)

STEPWISE = _names("round floor ceil trunc fix sign sgn")
NORMALISING = _names("softmax log_softmax softmin")
SINGULAR = _names("sqrt pow acos asin acosh arccos arcsin arccosh atan2 hypot linalg_eigh linalg_svd svd")
ADDING = _names("add sub rsub subtract")
MULTIPLYING = _names("mul multiply")

KEEPS_FINITE = _names("""
    linear conv1d conv2d conv3d addmm embedding relu leaky_relu gelu silu tanh sigmoid dropout add neg abs clamp
    view reshape flatten transpose t T permute squeeze unsqueeze contiguous clone expand repeat unflatten
    __getitem__ select narrow chunk split unbind cat stack detach data sum max_pool2d adaptive_avg_pool2d
    avg_pool2d masked_fill gather pad batch_norm layer_norm gru_cell lstm_cell rnn_tanh_cell
""")
"""In practice these make no NaN from finite inputs, forward or backward, so they are not checked."""
NODES_KEEPING_FINITE = _names("""
    AccumulateGrad Addmm Mm Bmm T Convolution Embedding Relu LeakyRelu Gelu Silu Tanh Sigmoid Add Sub Neg Abs
    Clamp View UnsafeView ReshapeAlias Transpose Permute Squeeze Unsqueeze Clone Expand Repeat Select Slice
    Split UnsafeSplit Unbind Cat Stack Sum Mean MaxPool2DWithIndices AvgPool2D MaskedFill Gather NativeBatchNorm
    CudnnBatchNorm NativeLayerNorm NativeDropout AsStrided
""")


ALWAYS = 2**62
CHEAP_CHECKS = 64
"""A product makes a NaN only from an infinity, and is too common to check in all of a long unrolled loop."""


@dataclass(frozen=True, slots=True)
class Kind:
    """The tables above, looked up once for a name."""

    name: str
    stem: str
    needs_notice: bool
    """It writes to a tensor or changes its standing, so the state before it matters."""
    replaces: bool
    escapes: bool
    aliases: bool
    constructs: bool
    adds: bool
    arguments: slice
    """Those whose values it uses."""
    most_checks: int


@cache
def kind_named(name: str) -> Kind:
    stem = name.strip("_")
    is_write = name in OTHER_WRITES or (name[-1] == "_" and name[-2:] != "__" and name != GRAD_SWITCH)
    needs_notice = is_write or name in ("grad", GRAD_SWITCH) or name[-1] == "="
    arguments = slice(1) if name in SHAPE_FROM_REST else slice(int(name in SHAPE_FROM_FIRST | REPLACING), None)
    checks = 0 if {name, stem} & KEEPS_FINITE else CHEAP_CHECKS if stem in MULTIPLYING | ADDING else ALWAYS
    tables = (REPLACING, ESCAPES, ALIASING, CONSTRUCTORS)
    replaces, escapes, aliases, constructs = (name in table for table in tables)
    return Kind(name, stem, needs_notice, replaces, escapes, aliases, constructs, stem in ADDING, arguments, checks)


def kind_of(function: Any) -> Kind | None:
    """None for calls that are of no interest. A setter's name ends in "=", as in "grad="."""
    name: str = getattr(function, "__name__", None) or "op"
    if name in ACCESSORS:
        return _kind_of_access(name, getattr(function.__self__, "__name__", ""))
    return _kind_of_call(name)


@cache
def _kind_of_access(accessor: str, attribute: str) -> Kind | None:
    if accessor == "__get__":
        return kind_named(attribute) if attribute in PROPERTIES else None
    return kind_named(f"{attribute}=") if attribute in SETTERS else None


@cache
def _kind_of_call(name: str) -> Kind | None:
    name = name.partition(".")[0]  # torch.ops names end in their overload
    return None if name in IGNORED or name == "grad" else kind_named(name)


def is_told_to_write(kwargs: Kwargs) -> bool:
    return kwargs.get("inplace") is True or kwargs.get("out") is not None


def most_backward_checks(node_kind: str) -> int:
    stem = node_stem(node_kind)
    return 0 if stem in NODES_KEEPING_FINITE else CHEAP_CHECKS if stem == "Mul" else ALWAYS


def inputs_of(kind: Kind, args: Args, kwargs: Kwargs) -> list[torch.Tensor]:
    used = args[kind.arguments]
    if kwargs and kind.arguments.stop is None:
        used = (*used, *(value for key, value in kwargs.items() if key != "out"))
    return tensors_in(used, 5)


def flags_of(kind: Kind, args: Args, kwargs: Kwargs, result: torch.Tensor, has_nodes: bool) -> int:
    flags = 0
    if kind.stem in MULTIPLYING and any(type(arg) in (int, float, bool) and arg == 0 for arg in args):
        flags = OpFlag.TIMES_ZERO
    if has_nodes:
        if kind.stem in SINGULAR and not (kind.stem == "pow" and _has_whole_exponent(args, kwargs)):
            flags |= OpFlag.SINGULAR
        if _has_zero_derivative(kind.stem, args, kwargs, result):
            flags |= OpFlag.FLAT
        return flags | OpFlag.GRAD
    return flags if torch.is_grad_enabled() else flags | OpFlag.NO_GRAD


def _has_whole_exponent(args: Args, kwargs: Kwargs) -> bool:
    exponent = kwargs["exponent"] if "exponent" in kwargs else args[-1]
    return isinstance(exponent, int | float) and exponent % 1 == 0


def _has_zero_derivative(name: str, args: Args, kwargs: Kwargs, result: torch.Tensor) -> bool:
    if name == "layer_norm":
        return len(args) > 1 and math.prod(args[1]) == 1
    if name in NORMALISING:
        dim = kwargs.get("dim", args[1] if len(args) > 1 else None)
        return isinstance(dim, int) and not result.is_nested and result.dim() > 0 and result.shape[dim] == 1
    return (name in STEPWISE and not result.is_complex()) or bool(kwargs and kwargs.get("rounding_mode"))
