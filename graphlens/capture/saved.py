"""What nodes have saved for backward, read without unpacking it."""

from collections.abc import Container
from typing import Any, NamedTuple

from msgspec import Struct
from torch import Tensor, UntypedStorage
from torch.nn import Parameter

from graphlens.capture import internals
from graphlens.capture.internals import CustomNode, Node, untyped_storage, view_base
from graphlens.capture.interruptions import pass_on_interruption

PLAIN = frozenset((Tensor, Parameter))
ATOMS = frozenset((str, bytes, int, float, complex, bool, type(None)))
CONTAINERS: tuple[tuple[type, Any], ...] = (
    (dict, dict.values),
    (tuple, tuple.__iter__),
    (list, list.__iter__),
    (frozendict, frozendict.values),
)


class Held(Struct, gc=False):
    slot: str
    tensor: Tensor | None
    """None where there is something that cannot be seen into."""
    packed: str = ""


class Attribute(Struct, eq=False, gc=False):
    """The names under which a slot can be read."""

    raw: str
    quickest: str
    """It may unpack, so it is only for a node without hooks that the engine is about to unpack anyway."""
    is_result: bool
    is_only_output: bool
    """It holds the one tensor that has this node for its `grad_fn`."""


class Slots(NamedTuple):
    names: tuple[str, ...]
    attributes: tuple[Attribute, ...] | None
    """Where the slots can be read directly, if that shows all that the node holds."""


_slots: dict[type, Slots] = {}


def slots_of(node: Node) -> Slots:
    kind = type(node)
    if kind in _slots:
        return _slots[kind]
    if isinstance(node, CustomNode):
        kind = CustomNode  # they are all alike, and a Function's own class is not ours to keep alive
    if kind not in _slots:
        prefix = internals.RAW_PREFIX
        names = tuple(name.removeprefix(prefix) for name in dir(kind) if name.startswith(prefix))
        is_irregular = isinstance(node, CustomNode) or kind.__name__ in internals.HIDING_NODES
        attributes = (
            Attribute(
                prefix + name, internals.quickest_name(name), "result" in name, internals.is_only_output(node, name)
            )
            for name in names
        )
        _slots[kind] = Slots(names, None if is_irregular else tuple(attributes))
    return _slots[kind]


def attributes_of(nodes: list[Node]) -> list[tuple[Attribute, ...] | None]:
    return [(_slots.get(type(node)) or slots_of(node)).attributes for node in nodes]


def tensors_in(value: Any, depth: int = 3) -> list[Tensor]:
    kind = type(value)
    if kind is not tuple and kind is not list:
        if kind is Tensor or issubclass(kind, Tensor):
            return [value]
        value = _items_of(value)
    found: list[Tensor] = []
    for item in value if depth and (len(value) < 64 or not _is_numbers(value)) else ():
        if type(item) in PLAIN:
            found.append(item)
        elif type(item) not in ATOMS:
            found += tensors_in(item, depth - 1)
    return found


def _items_of(value: Any) -> list[Any]:
    """Of a container of any other type. Its own methods are the program's code."""
    kind = type(value)
    if kind is slice:
        return [value.start, value.stop]
    for base, items in CONTAINERS:
        if issubclass(kind, base):
            return [*items(value)]
    return []


def _is_numbers(items: Any) -> bool:
    """Spares a look at every element of a long list of data."""
    return type(items[0]) in (int, float) and type(items[-1]) in (int, float)


def held_by(node: Node) -> list[Held]:
    names, attributes = slots_of(node)
    found: list[Held] = []
    if attributes is None and type(node).__name__ in internals.HIDING_NODES:
        inner = internals.wrapped_node(node)
        found += held_by(inner) if inner else [Held("?", None)]
    for slot in names:
        try:
            contents = internals.saved_objects(node, slot)
        except RuntimeError as error:  # freed
            pass_on_interruption(error)
            continue
        for content, hook in contents:
            if hook is not None:
                packed = "checkpoint" if getattr(hook, "__module__", "") == "torch.utils.checkpoint" else "hook"
                visible: list[Tensor | None] = [*tensors_in(content)]
                found += [Held(slot, tensor, packed) for tensor in visible or [None]]
            elif content is not None:
                found.append(Held(slot, content))  # type: ignore[arg-type]
    if attributes is None and isinstance(node, CustomNode):
        for name, value in vars(node).items():
            found += [Held(f"ctx.{name}", tensor) for tensor in tensors_in(value)]
    return found


def storages_of(tensor: Tensor) -> list[UntypedStorage]:
    try:
        if type(tensor) in PLAIN:
            return [untyped_storage(tensor)]
    except RuntimeError:  # sparse, or wrapped by torch.func
        pass
    try:
        return [untyped_storage(part) for part in internals.dense_parts(tensor)]
    except RuntimeError:
        return []


def storage_of(tensor: Tensor) -> UntypedStorage | None:
    storages = storages_of(tensor)
    return storages[0] if storages else None


def shape_of(tensor: Tensor) -> tuple[int, ...]:
    """Past any override: a lazy module's parameter refuses to tell."""
    return () if tensor.is_nested else tuple(internals.shape(tensor))


def is_parameter(tensor: Tensor | None) -> bool:
    kind = type(tensor)
    return kind is Parameter or (kind is not Tensor and tensor is not None and isinstance(tensor, Parameter))


def is_parameter_storage(storage: UntypedStorage, tensor: Tensor, known: Container[int]) -> bool:
    return id(storage) in known or is_parameter(tensor) or is_parameter(view_base(tensor))
