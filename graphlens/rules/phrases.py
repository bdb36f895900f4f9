"""What several rules say in the same way."""

from collections.abc import Hashable, Iterable

from graphlens.analysis.cuts import Cause
from graphlens.analysis.process import Process
from graphlens.rules.finding import Related
from graphlens.trace.records import Crash, Op


def fails_here(process: Process, crash: Crash) -> Related:
    first_sentence = crash.message.split(". ")[0].split(" (or ")[0].split(": [")[0].rstrip(".")
    return Related(process.places.of(crash.stack), f"fails: {first_sentence}")


def how_to_trace(process: Process, first: int, last: int) -> str:
    return f"That step was not traced. To get the line, run again with `{process.trace_command(first, last)}`."


def around_cut(process: Process, cause: Cause) -> list[Related]:
    if cause.left_off:
        return [Related(process.places.of(cause.op.stack), "so this builds no graph")]
    return [Related(cause.switch, "gradients are turned off here")] if cause.switch != cause.location else []


def lines_of(ops: Iterable[Op]) -> set[Hashable]:
    """Subjects that stand for the graph that these ops belong to, in whichever iteration."""
    return {("op", op.stack) for op in ops}


def verb(names: str, word: str) -> str:
    return word if " and " in names else {"have": "has", "are": "is"}.get(word, f"{word}s")
