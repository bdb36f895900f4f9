"""Numbers and lists as a person would write them."""

from collections.abc import Sequence


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if abs(count) < 999.95:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def rounded(count: int) -> str:
    for limit, suffix in ((10**9, "B"), (10**6, "M"), (10**4, "k")):
        if count >= limit:
            return f"{count / (1000 if suffix == 'k' else limit):.1f}{suffix}"
    return f"{count:,}"


def listed(items: Sequence[str], most: int = 3) -> str:
    shown = [*items[: most - 1], f"{len(items) - most + 1} more"] if len(items) > most else list(items)
    return f"{', '.join(shown[:-1])} and {shown[-1]}" if len(shown) > 1 else "".join(shown)


def step_range(first: int, last: int) -> str:
    return f"step {first}" if first == last else f"steps {first}-{last}"


def shape(sizes: Sequence[int] | None) -> str:
    return "" if sizes is None else "\N{MULTIPLICATION SIGN}".join(map(str, sizes)) or "scalar"
