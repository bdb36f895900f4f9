"""The error for input that graphlens cannot use."""

import difflib
from collections.abc import Iterable

DEBUG_VARIABLE = "GRAPHLENS_DEBUG"
"""If set, graphlens shows its own failures instead of stepping around them."""


class InputError(Exception):
    """Shown as one line, with exit code 2."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    nearest = difflib.get_close_matches(name, sorted(known), n=3, cutoff=0.3)
    hint = f"; nearest: {', '.join(nearest)}" if nearest else ""
    return InputError(f"unknown {kind} {name!r}{hint}")
