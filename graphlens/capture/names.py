"""Names modules and leaves after the user's variables."""

from collections.abc import Iterator
from types import FrameType, FunctionType, MethodType, ModuleType

from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils.data import DataLoader

from graphlens.capture import internals
from graphlens.capture.leaves import Leaves
from graphlens.capture.saved import is_parameter
from graphlens.capture.stacks import Stacks
from graphlens.capture.variables import Found, attributes, reachable, variables_in

DEEPEST_PATH = 3
MOST_OBJECTS = 3000
DEAD_ENDS = (nn.Module, Tensor, Optimizer, DataLoader, ModuleType, FunctionType, MethodType, type)


def name_everything(frame: FrameType, stacks: Stacks, leaves: Leaves, *, again: bool = False) -> None:
    """A name from a variable is kept, unless `again` is set."""
    outermost_first = stacks.user_frames(frame)[::-1]
    found = list(reachable(variables_in(outermost_first), _worth_opening, stacks.is_user, MOST_OBJECTS))
    modules = [each for each in found if issubclass(type(each.value), nn.Module)]
    contained = {id(inner) for each in modules for path, inner in _tree(each.value, "", set()) if path}
    done: set[int] = set()
    for each in modules:
        if id(each.value) not in contained:
            for path, module in _tree(each.value, _spelled(each), done):
                _name_module(module, path, leaves, done, again)
    for each in found:
        leaf = leaves.table.get(each.value)
        if leaf and (not leaf.named or (again and not leaf.record.module)):
            leaf.named = True
            leaves.rename(leaf, _spelled(each), 0)


def _worth_opening(found: Found) -> bool:
    return len(found.path) < DEEPEST_PATH and not issubclass(type(found.value), DEAD_ENDS)


def _spelled(found: Found) -> str:
    is_bare_self = found.path == ("self",)
    return type(found.value).__name__ if is_bare_self else "".join(found.path)


def _tree(module: nn.Module, path: str, done: set[int]) -> Iterator[tuple[str, nn.Module]]:
    if id(module) not in done:
        done.add(id(module))
        yield path, module
        for key, child in internals.children(module).items():
            if issubclass(type(child), nn.Module):
                # The search for contained modules starts with an empty path, which must not stay empty.
                inner = path if path and key in internals.TRANSPARENT_CHILDREN else f"{path}.{key}"
                yield from _tree(child, inner, done)  # type: ignore[arg-type]


def _name_module(module: nn.Module, path: str, leaves: Leaves, done: set[int], again: bool) -> None:
    known = leaves.modules.get(module)
    if known and known.named and not again:
        path = known.record.name
    known = leaves.module(module, path)
    known.named = True
    for key, value in attributes(module).items():
        if not issubclass(type(value), Tensor) or id(value) in done:
            continue
        leaf = leaves.of(value) if is_parameter(value) else leaves.table.get(value)
        done.add(id(value))
        if leaf and (again or not leaf.record.module or not leaf.named):
            leaf.named, leaf.record.parameter = True, is_parameter(value)
            leaves.rename(leaf, f"{path}.{key}", known.record.id)
            if type(value).__name__ == "DTensor":
                leaves.slots[known.record.id, key] = leaf
