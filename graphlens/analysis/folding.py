"""Folds a diagram until it can be read. Each pass merges items, and keeps the marked ones in sight."""

import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cache

from graphlens.analysis import words
from graphlens.analysis.diagram import Diagram, Edge, Item, Link, Role
from graphlens.analysis.paths import families, is_within, pattern, prefixes, spanning
from graphlens.errors import unknown

UNFOLDED = 24
COMFORTABLE = 56
MOST_ITEMS = 200
MOST_EDGES = 400


def fold(diagram: Diagram, depth: int | None = None, focus: str | None = None) -> Diagram:
    if focus is not None:
        focus = _resolve(diagram, focus)
        if sum(is_within(item.module, focus) for item in diagram.items) > COMFORTABLE:
            diagram = fold_repeats(diagram, only=focus)
        inner = len(prefixes(focus)) + (99 if depth is None else depth)
        diagram = fold_modules(
            diagram, lambda module: inner if is_within(module, focus) else _shared_depth(module, focus) + 1
        )
        diagram = fold_repeats(diagram, spare=focus) if len(diagram.items) > UNFOLDED else diagram
        return thin_edges(fold_runs(diagram, MOST_ITEMS))
    if len(diagram.items) > UNFOLDED:
        diagram = fold_repeats(diagram)
    if depth is not None:
        return thin_edges(fold_runs(fold_modules(diagram, lambda _: depth), MOST_ITEMS))
    fitting = comfortable_depth(diagram)
    return thin_edges(fold_runs(fold_modules(diagram, lambda _: fitting), COMFORTABLE))


def _resolve(diagram: Diagram, name: str) -> str:
    paths = dict.fromkeys(
        path for module in dict.fromkeys(item.module for item in diagram.items) for path in prefixes(module)
    )
    found = name if name in paths else next((path for path in paths if path.endswith(f".{name}")), None)
    if not found:
        raise unknown("module", name, paths)
    return found


def _shared_depth(module: str, other: str) -> int:
    return len(set(prefixes(module)) & set(prefixes(other)))


def comfortable_depth(diagram: Diagram) -> int:
    deepest = max((len(prefixes(module)) for module in {item.module for item in diagram.items}), default=1)
    for depth in range(deepest + 1, 2, -1):
        if len(set(_module_keys(diagram, lambda _, depth=depth: depth))) <= COMFORTABLE:  # type: ignore[misc]
            return depth
    return 2


def merge(diagram: Diagram, keys: Sequence[Hashable], combine: Callable[[list[Item], Hashable], Item]) -> Diagram:
    groups: dict[Hashable, list[Item]] = {}
    for item, key in zip(diagram.items, keys):
        groups.setdefault(key, []).append(item)
    numbers = {key: number for number, key in enumerate(groups)}
    moved = [numbers[key] for key in keys]
    edges: dict[tuple[int, int], Edge] = {}
    for (source, target), edge in diagram.edges.items():
        key = moved[source], moved[target]
        if key[0] != key[1] and (key not in edges or edge.link is Link.CUT):
            edges[key] = edge
    items = [combine(group, key) if len(group) > 1 else group[0] for key, group in groups.items()]
    return dataclasses.replace(diagram, items=items, edges=edges)


def summed(group: list[Item]) -> Item:
    last = group[-1]
    return dataclasses.replace(
        last,
        size=sum(item.size for item in group),
        ops=sum(item.ops for item in group),
        times=min(item.times for item in group),
        is_root=any(item.is_root for item in group),
        marks=tuple(sorted({mark for item in group for mark in item.marks})),
    )


def fold_repeats(diagram: Diagram, only: str | None = None, spare: str | None = None) -> Diagram:
    """A loop over layers or time steps runs the same call stack again, and is drawn once."""
    family = cache(pattern)
    keys: list[Hashable] = []
    for position, item in enumerate(diagram.items):
        is_spared = (only and not is_within(item.module, only)) or (spare and is_within(item.module, spare))
        is_single = is_spared or item.is_root or item.role is Role.HISTORY
        module = family(item.module)
        if spare and (shared := _shared_depth(item.module, spare)):  # layers before the focus apart from those after
            module += str(_index_at(item.module, shared) < _index_at(spare, shared))
        keys.append(position if is_single else (item.stack, item.title, item.role, module, item.kind, item.marks))
    counts = Counter(keys)
    keys = [key if counts[key] > 1 + (len(keys) <= COMFORTABLE) else position for position, key in enumerate(keys)]
    folded = merge(diagram, keys, lambda group, _: _repeated(group))
    for (source, target), edge in folded.edges.items():
        if (
            source > target
            and edge.link in (Link.FLOWS, Link.VALUE)
            and min(folded.items[source].times, folded.items[target].times) > 1
        ):
            folded.edges[source, target] = Edge(Link.REPEATS)
    return folded


def _index_at(module: str, depth: int) -> int:
    digits = re.findall(r"\d+", prefixes(module)[: depth + 1][-1])
    return int(digits[-1]) if digits else 0


def _repeated(group: list[Item]) -> Item:
    item = summed(group)
    item.times, item.module = sum(each.times for each in group), spanning([each.module for each in group])
    item.shape = item.shape if all(each.shape == item.shape for each in group) else None
    item.parameters = tuple(map(spanning, families(name for each in group for name in each.parameters)))
    return item


def _module_keys(diagram: Diagram, depth_of: Callable[[str], int]) -> list[Hashable]:
    opened = {path for item in diagram.items if item.marks for path in prefixes(item.module)}

    @cache
    def folded_into(module: str) -> str | None:
        return next(
            (path for path in prefixes(module)[max(depth_of(module), 1) - 1 :] if path and path not in opened), None
        )

    # A module that is called in several places, as a shared ReLU is, is folded in each of them.
    keys: list[Hashable] = []
    runs = itertools.groupby(diagram.items, lambda item: folded_into(item.module))
    for path, run in runs:
        start = len(keys)
        keys += [(path, item.role, start) if path else start + offset for offset, item in enumerate(run)]
    return keys


def fold_modules(diagram: Diagram, depth_of: Callable[[str], int]) -> Diagram:
    """Modules whose path has `depth_of` parts become one item, unless a finding is inside."""
    return merge(diagram, _module_keys(diagram, depth_of), lambda group, key: as_module(group, key[0]))  # type: ignore[index]


def as_module(group: list[Item], path: str) -> Item:
    item = summed(group)
    item.title = next((each.kind for each in group if each.module == path), "")
    item.module, item.is_module, item.in_place, item.saved, item.stack = path, True, False, (), 0
    item.parameters = ()
    item.detail = words.counted(item.ops, "op")
    return item


def fold_runs(diagram: Diagram, limit: int) -> Diagram:
    """The last resort: stretches of consecutive items become one."""
    items = diagram.items
    if len(items) <= limit:
        return diagram
    notable = [
        position for position, item in enumerate(items) if item.marks or item.is_root or item.role is Role.HISTORY
    ]
    kept = {position + offset for position in notable[: limit // 12] + notable[-2:] for offset in (-1, 0, 1)}
    length = len(items) // max(limit // 2 - len(kept), 4) + 1
    keys: list[Hashable] = []
    for position, (is_kept, run) in enumerate(itertools.groupby(range(len(items)), kept.__contains__)):
        keys += [each if is_kept else (position, each // length, items[each].role is Role.DETACHED) for each in run]
    return merge(diagram, keys, lambda group, _: _run(group))


def _run(group: list[Item]) -> Item:
    item = summed(group)
    shared = set.intersection(*(set(prefixes(module)) for module in {each.module for each in group}))
    item.title, item.module = words.counted(item.ops, "op"), max(shared, key=len, default="")
    item.detail = words.listed([name for name, _ in Counter(each.title for each in group).most_common() if name])
    item.in_place, item.is_module, item.saved, item.parameters, item.times = False, False, (), (), 1
    return item


def thin_edges(diagram: Diagram) -> Diagram:
    """Layout time goes with the length of edges, so the longest are left out of a dense picture."""
    budget, kept = MOST_EDGES * 8, {}
    by_length = sorted(diagram.edges, key=lambda key: (diagram.edges[key].link is not Link.CUT, abs(key[1] - key[0])))
    for source, target in by_length[:MOST_EDGES]:
        if (budget := budget - abs(target - source)) >= 0:
            kept[source, target] = diagram.edges[source, target]
    if len(kept) == len(diagram.edges):
        return diagram
    remark = f"{diagram.remark} {words.counted(len(diagram.edges) - len(kept), 'long edge')} left out.".strip()
    return dataclasses.replace(
        diagram, edges={key: edge for key, edge in diagram.edges.items() if key in kept}, remark=remark
    )
