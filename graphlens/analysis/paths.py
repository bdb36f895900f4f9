"""Dotted names, such as "model.layers.3.mlp"."""

import re
from collections.abc import Iterable

INDEX = re.compile(r"(?<=[.\[])\d+(?=$|[.\]])")


def prefixes(name: str) -> list[str]:
    """Of a dotted name, shortest first, itself included."""
    return [name[: match.start()] for match in re.finditer(r"\.(?![^\[]*\])|$", name)]


def is_within(module: str, outer: str) -> bool:
    return module == outer or module.startswith(f"{outer}.")


def pattern(name: str) -> str:
    """The same for all of a numbered family."""
    return INDEX.sub("#", name)


def spanning(names: list[str]) -> str:
    """ "layers.0-11.mlp", for names that differ only in their numbers."""
    distinct = list(dict.fromkeys(names))
    columns = iter(zip(*(map(int, INDEX.findall(name)) for name in distinct)))

    def span(_: re.Match[str]) -> str:
        numbers = next(columns)
        return "-".join(map(str, sorted({min(numbers), max(numbers)})))

    return INDEX.sub(span, distinct[0])


def families(names: Iterable[str]) -> list[list[str]]:
    found: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        found.setdefault(pattern(name), []).append(name)
    return list(found.values())


def condensed(names: Iterable[str]) -> list[str]:
    """Three or more that count up without a gap become one."""
    result = []
    for family in families(names):
        varying = [set(map(int, column)) for column in zip(*map(INDEX.findall, family)) if len(set(column)) > 1]
        is_range = len(varying) == 1 and max(varying[0]) - min(varying[0]) + 1 == len(family) > 2
        result += [spanning(family)] if is_range else family
    return result
