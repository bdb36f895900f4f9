"""Counts the writes to gradients while tracing is off. If passes account for all, nothing has cleared them."""

import weakref
from collections import defaultdict

from torch import Tensor

from graphlens.capture import internals
from graphlens.capture.leaves import GradientMark, Leaves
from graphlens.capture.saved import storage_of


def mark_gradients(leaves: Leaves) -> None:
    for tensor, leaf in leaves.table.items():
        leaf.gradient = _mark(tensor) if leaf.steps else None


def writes_since_marked(leaves: Leaves) -> tuple[tuple[int, int], ...]:
    """Pairs of a count and a set of leaves. A gradient that has been dropped or replaced is in none."""
    by_count = defaultdict(list)
    for tensor, leaf in leaves.table.items():
        then = leaf.gradient
        if then and then.storage() is not None and (now := _mark(tensor)) and now.storage == then.storage:
            by_count[now.version - then.version].append(leaf.record.id)
    return tuple((count, leaves.set_of(ids)) for count, ids in by_count.items())


def _mark(leaf: Tensor) -> GradientMark | None:
    if not leaf.is_leaf or (gradient := leaf.grad) is None or (storage := storage_of(gradient)) is None:
        return None
    return GradientMark(weakref.ref(storage), internals.version(gradient))
