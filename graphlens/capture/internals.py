"""Every private torch name that graphlens uses."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter, methodcaller
from types import CodeType, FrameType
from typing import Any, Final

import torch
from torch import Tensor, nn
from torch.autograd.function import BackwardCFunction
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks
from torch.utils._device import DeviceContext
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils.data._utils.worker import WorkerInfo

Node = Any
"""An autograd node. Torch's `Node` class is only a virtual base, which lacks most of what we read."""

C: Any = torch._C
_eval_frame = C._dynamo.eval_frame

# The graph

AccumulateGrad: Final = C._functions.AccumulateGrad
Transpose: Final = C._functions.TBackward0
CustomNode: Final = C._FunctionBase
sequence_number: Callable[[Node], int] = methodcaller("_sequence_nr")
next_sequence_number: Callable[[], int] = C._autograd._get_sequence_nr

SavedTensor: Final = C._autograd.SavedTensor
RAW_PREFIX: Final = "_raw_saved_"
UNPACKING_PREFIX: Final = "_saved_"
SAVED_AS_THEY_ARE: Final = (
    *("self", "other", "input", "weight", "bias", "mat1", "mat2", "query", "key", "value", "target", "total_weight"),
    *("index", "indices", "source", "mask", "condition", "running_mean", "running_var"),
)
"""Inputs, and results without a gradient. Unpacking any other makes a new tensor, which a dispatch mode would see."""
HIDING_NODES: Final = ("CopySlices", "CppFunction")
HOOK_STACK_OWNERS: Final = (C._autograd, torch.autograd)
PUSH_HOOKS: Final = "_push_saved_tensors_default_hooks"


def quickest_name(slot: str) -> str:
    """A raw slot takes three times as long to read, since each read enters a table of pybind11's."""
    return (UNPACKING_PREFIX if slot in SAVED_AS_THEY_ARE else RAW_PREFIX) + slot


def is_only_output(node: Node, slot: str) -> bool:
    try:
        return slot == "result" and type(node._raw_saved_result) is SavedTensor and len(node._input_metadata) == 1
    except RuntimeError:  # a list that has been freed
        return False


def local_function_name(kind: Any) -> str:
    """For a node's type. Empty unless it is that of a Function that was defined inside a function."""
    name = kind._forward_cls.__qualname__ if issubclass(kind, BackwardCFunction) else ""
    return name if "<locals>" in name else ""


_current_pass: Callable[[], int] = C._current_graph_task_id


def in_backward() -> bool:
    return _current_pass() != -1


def output_shape(node: Node) -> tuple[int, ...] | None:
    try:
        shape = tuple(node._input_metadata[0].shape)
    except RuntimeError, IndexError, TypeError:  # nested tensors have no plain shape
        return None
    return shape if set(map(type, shape)) <= {int} else None


def wrapped_node(node: Node) -> Node | None:
    """The in-place op inside a CopySlices."""
    try:
        return getattr(node, "_wrapped_node", None)
    except RuntimeError:  # freed
        return None


def unpack(node: Node, slot: str) -> Any:
    """Unpacks as backward would, raising what it would. Never call this on a slot with an unpack hook."""
    if dispatch_mode_count():
        with _disable_current_modes():  # they would see a `detach`
            return unpack(node, slot)
    return node.saved_tensors if isinstance(node, CustomNode) else getattr(node, UNPACKING_PREFIX + slot)


def saved_objects(node: Node, slot: str) -> Iterable[tuple[object, object]]:
    """What a slot holds, with its unpack hook, without running any hook. Raises if the slot is freed."""
    raw = getattr(node, RAW_PREFIX + slot)
    return [(each.data, each.unpack_hook) for each in raw] if type(raw) is tuple else ((raw.data, raw.unpack_hook),)


# Tensors

view_base: Callable[[Tensor], Tensor | None] = attrgetter("_base")
shape: Callable[[Tensor], torch.Size] = C.TensorBase.shape.__get__
is_transformed: Callable[[Tensor], bool] = C._functorch.is_functorch_wrapped_tensor
untyped_storage: Callable[[Tensor], torch.UntypedStorage] = C.TensorBase.untyped_storage
storage_size: Callable[[torch.UntypedStorage], int] = C.StorageBase.nbytes


def version(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def has_data(tensor: Tensor) -> bool:
    """A Python object for its storage would keep the engine from adding to a gradient in place."""
    is_virtual = tensor._is_zerotensor() or C._functorch.is_legacy_batchedtensor(tensor)
    return not is_virtual and bool(C._data_address(tensor))


def dense_parts(tensor: Any) -> list[Tensor]:
    """The plain tensors that hold a tensor's data: itself, unless it is sparse or wraps others."""
    if is_transformed(tensor):
        parts = [C._functorch.get_unwrapped(tensor)]
    elif hasattr(type(tensor), "__tensor_flatten__"):
        parts = [getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]]
    elif tensor.layout is torch.strided:
        return [tensor]
    else:
        with no_dispatch():
            parts = [getattr(tensor.detach(), name)() for name in SPARSE_PARTS.get(tensor.layout, ())]
    return [inner for part in parts if isinstance(part, Tensor) for inner in dense_parts(part)]


SPARSE_PARTS: Final = {
    torch.sparse_coo: ("_values", "_indices"),
    torch.sparse_csr: ("values", "crow_indices", "col_indices"),
    torch.sparse_bsr: ("values", "crow_indices", "col_indices"),
    torch.sparse_csc: ("values", "ccol_indices", "row_indices"),
    torch.sparse_bsc: ("values", "ccol_indices", "row_indices"),
}


def has_custom_dispatch(tensor: Tensor) -> bool:
    return bool(C._dispatch_keys(tensor).has(C.DispatchKey.Python))


def own_parameters(module: nn.Module) -> dict[str, nn.Parameter | None]:
    return vars(module).get("_parameters", {})  # type: ignore[no-any-return]


def gradient_hooks(tensor: Tensor) -> object:
    return tensor._backward_hooks


def children(module: nn.Module) -> dict[str, nn.Module | None]:
    return vars(module).get("_modules", {})  # type: ignore[no-any-return]


TRANSPARENT_CHILDREN: Final = ("_orig_mod", "_checkpoint_wrapped_module", "_fsdp_wrapped_module")


def only_checks_gradient(zero_grad: FrameType) -> bool:
    """Whether a frame of torch's own `zero_grad` is only asking if there is a gradient, as its first read does."""
    code, line = id(zero_grad.f_code), zero_grad.f_lineno
    return code in _ZERO_GRADS and _first_reads.setdefault(code, line) == line


_ZERO_GRADS: Final = {id(inspect.unwrap(each.zero_grad).__code__) for each in (torch.optim.Optimizer, nn.Module)}
_first_reads: Final[dict[int, int]] = {}


set_grad_enabled: Callable[[bool], None] = C._set_grad_enabled


def unseen_item(tensor: Tensor) -> float:
    with no_dispatch():
        return tensor.item()


def swap_sync_debug_mode(mode: int) -> int:
    if not torch.cuda.is_initialized():
        return 0
    earlier: int = C._cuda_get_sync_debug_mode()
    if earlier != mode:
        C._cuda_set_sync_debug_mode(mode)
    return earlier


# Modes

no_torch_function: Final = C.DisableTorchFunction
dispatch_mode_count: Callable[[], int] = C._len_torch_dispatch_stack
no_dispatch: Final = C._DisableTorchDispatch
mode_count: Callable[[], int] = C._len_torch_function_stack
mode_at: Callable[[int], object] = C._get_function_stack_at
pop_mode: Callable[[], object] = C._pop_torch_function_stack
push_mode: Callable[[object], None] = C._push_on_torch_function_stack


@contextmanager
def mode_stack() -> Iterator[list[object]]:
    """This thread's function modes, lowest first, as a list to edit."""
    modes = [pop_mode() for _ in range(mode_count())][::-1]
    try:
        yield modes
    finally:
        for mode in modes:
            push_mode(mode)


DEFAULT_DEVICE_MODE: Final = DeviceContext


def must_be_lowest(mode: object) -> bool:
    """`torch.set_default_device` checks that its mode is still at the bottom when it takes it off."""
    return type(mode) is DeviceContext and hasattr(mode, "old_device")


def override_checks() -> Iterator[tuple[object, str]]:
    """Where torch's Python code looks up `has_torch_function` and its variants."""
    modules = ["overrides", "_tensor", "functional", "nn.functional", "autograd", "_lowrank", "_lobpcg"]
    for module in [*modules, "foreach", "distributed.distributed_c10d"]:
        owner = sys.modules.get(f"torch.{module}")
        for name in ("has_torch_function", "has_torch_function_unary", "has_torch_function_variadic"):
            yield from ((owner, each) for each in (name, f"_{name}") if hasattr(owner, each))


def script_override_check(function: object) -> Callable[[], object]:
    """Lets TorchScript, which 2.15 still has, compile our stand-in for `has_torch_function`. Returns the undo."""
    table = torch.jit._builtins._get_builtin_table()
    table[id(function)] = "aten::has_torch_function"
    return lambda: table.pop(id(function), None)


# Compilers

DYNAMO: Final = "torch._dynamo.eval_frame"
is_compiling: Final = torch.compiler.is_compiling
set_eval_frame: Callable[[object], object] = _eval_frame.set_eval_frame


_RECORDING_MODES: Final = (C._TorchDispatchModeKey.FAKE, C._TorchDispatchModeKey.PROXY)


def is_building_a_program() -> bool:
    """Whether ops are being run only to be recorded, by torch.compile, export, make_fx or jit.trace."""
    if is_compiling() or C._get_tracing_state():
        return True
    return dispatch_mode_count() > 0 and any(map(C._get_dispatch_mode, _RECORDING_MODES))


is_profiling: Callable[[], bool] = C._autograd._profiler_enabled


def is_backward_compiled() -> bool:
    """Then the hooks on nodes are compiled too."""
    return bool(getattr(sys.modules.get("torch._dynamo.compiled_autograd"), "compiled_autograd_enabled", False))


def is_inside_compiler() -> bool:
    return is_building_a_program() or _compile_context() is not None


_compile_context: Final = torch._guards.CompileContext.try_get


def never_compile(code: CodeType) -> None:
    action = _eval_frame._FrameAction
    _eval_frame.set_code_exec_strategy(code, _eval_frame._FrameExecStrategy(action.SKIP, action.DEFAULT))


def compile_contexts() -> list[type]:
    return [sys.modules[DYNAMO].OptimizeContext, sys.modules[DYNAMO].RunOnlyContext]


def entry_hooks(context: Any) -> list[Callable[[], Callable[[], object]]]:
    """Each is called before the context's compiled function runs, and what it returns, after."""
    return context.enter_exit_hooks  # type: ignore[no-any-return]


# What is patched

ENGINE_OWNERS: Final = (torch.autograd, torch.autograd.graph)
ENGINE: Final = "_engine_run_backward"
MODULE_CALL: Final = "_call_impl"
MODULE_CALLER: Final = nn.Module._wrapped_call_impl.__code__
APPLY: Final[Any] = vars(C._FunctionBase)["apply"]
DATA_WORKER: Final = WorkerInfo
THREAD_BODY: Final = "_bootstrap_inner"
GRAD_SWITCH: Final = "_set_grad_enabled"
OPTIMIZER_HOOKS: Final[tuple[dict[Any, Any], dict[Any, Any]]] = (
    _global_optimizer_pre_hooks,
    _global_optimizer_post_hooks,
)
