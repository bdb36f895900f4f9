"""The kinds of autograd error, told apart by torch's messages."""

import re
from enum import StrEnum


class CrashKind(StrEnum):
    NO_GRAPH = "no-graph"
    UNUSED_INPUT = "unused-input"
    FREED = "freed"
    MODIFIED = "modified"
    DETACHED_IN_PLACE = "detached-in-place"
    REFUSED_WRITE = "refused-write"
    STALE_VIEW = "stale-view"
    UNFINISHED_REDUCTION = "unfinished-reduction"


MESSAGES = {
    CrashKind.NO_GRAPH: r"(of tensors|differentiated Tensors?( at index \d+)?) does not require grad",
    CrashKind.UNUSED_INPUT: r"not have been used in the graph",
    CrashKind.FREED: r"backward through the graph a second time",
    CrashKind.MODIFIED: r"gradient computation has been modified by an inplace operation",
    CrashKind.DETACHED_IN_PLACE: r"has been detached in-place",
    CrashKind.STALE_VIEW: r"its base or another view of its base has been modified inplace",
    CrashKind.REFUSED_WRITE: (
        r"leaf Variable that requires grad is being used in an in-place|is being modified inplace"
        r"|Can't detach views in-place|leaf variable has been moved into the graph interior"
    ),
    CrashKind.UNFINISHED_REDUCTION: r"Expected to have finished reduction",
}


def crash_kind(message: str) -> CrashKind | None:
    return next((kind for kind, pattern in MESSAGES.items() if re.search(pattern, message)), None)
