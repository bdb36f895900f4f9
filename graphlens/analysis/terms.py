"""Takes a loss apart into the terms that were added to make it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from graphlens.analysis.places import package_of
from graphlens.analysis.process import Process
from graphlens.trace.records import Op, OpFlag

ADDING = frozenset(("add", "sub", "rsub", "subtract", "stack", "cat", "concat"))
SCALING = frozenset(("mul", "div", "multiply", "divide", "true_divide"))
REDUCING = frozenset(("mean", "sum", "nansum", "nanmean"))
PASSING = frozenset(("neg", "view", "reshape", "squeeze", "unsqueeze", "flatten", "clone", "to", "float", "double"))


@dataclass
class Terms:
    terms: list[Op]
    path: set[int]
    """The ops that were taken apart, and the terms."""


def _parts(ops: dict[int, Op], op: Op, elementwise: bool) -> list[int] | None:
    """None if the op is a term."""
    name = op.name.strip("_")
    if not op.flags & OpFlag.GRAD or op.flags & (OpFlag.LEAF | OpFlag.LINK):
        return None
    if op.flags & OpFlag.TIMES_ZERO:
        return []
    sources = [abs(arg) for arg in op.args if abs(arg) in ops]
    if name in SCALING:
        scales = [each for each in sources if not ops[each].flags & OpFlag.GRAD and not ops[each].shape]
        sources = [each for each in sources if each not in scales]
        is_weighted = scales and not elementwise and not any(ops[each].name in ADDING for each in sources)
        return sources if len(sources) == 1 and not is_weighted else None
    if name in REDUCING and not elementwise:
        return sources if all(ops[each].name == "stack" and len(ops[each].shape) == 1 for each in sources) else None
    return sources if name in ADDING or name in PASSING or name in REDUCING else None


def split(process: Process, roots: Iterable[int], *, elementwise: bool = False) -> Terms:
    """With `elementwise`, `(a + b).mean()` has two terms as well."""
    found = Terms([], set())
    pending = [root for root in roots if root in process.ops]
    while pending:
        op = process.ops[pending.pop()]
        if op.id not in found.path:
            found.path.add(op.id)
            parts = _parts(process.ops, op, elementwise)
            if parts is None:
                found.terms.append(op)
            pending += parts or ()
    found.terms.sort(key=lambda op: op.id)
    return found


def name_of(process: Process, term: Op) -> str:
    """The variable that the term was first put in, or else its own text."""
    while term.name == "number" and -term.args[0] in process.ops:
        term = process.ops[-term.args[0]]
    frames = [process.places.locate(site) for site in process.places.user_frames(term.stack)]
    for location in reversed(frames):
        is_whole_value = (
            bool(location.source)
            and location.source[0].partition("=")[2].partition("#")[0].strip() == location.expression
        )
        if location.target and is_whole_value:
            return location.target
        if location.expression and not location.source[0].lstrip().startswith("return"):
            break
    text = frames[-1].expression if frames else ""
    return (
        text
        if 0 < len(text) <= 28 and not text.endswith("(")
        else f"{term.name} at line {frames[-1].line}"
        if frames
        else term.name
    )


def name_in_library(process: Process, stack: int, others: Iterable[int]) -> str:
    """For terms that one line of the user's stands for: the first line below it that only this one goes through."""
    shared = {(site.file, site.line) for other in others for site in process.places.frames(other)}
    own = (site for site in process.places.frames(stack) if (site.file, site.line) not in shared)
    site = next((site for site in own if package_of(site) not in ("", "torch")), None)
    return f"{os.path.basename(site.file)}:{site.line}" if site else ""
