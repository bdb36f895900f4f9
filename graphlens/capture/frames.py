"""Reads a running function's variables, and leaves no sign of it.

Before Python 3.13 that copies them into a dict which stays on the frame, and is the very one that `locals()` returns.
"""

import dis
import functools
import sys
from inspect import CO_OPTIMIZED
from types import CodeType, FrameType
from typing import Any

SNAPSHOT_TAKERS = frozenset(("locals", "vars"))
GLANCES = ("CONTAINS_OP", "DICT_MERGE", "copy", "get")
"""Instructions and methods that are done with the dict at once."""
OWN_REFERENCES = 3
"""The frame's, our variable and the argument of `getrefcount`."""


def locals_of(frame: FrameType) -> dict[str, Any]:
    code = frame.f_code
    if sys.version_info >= (3, 13) or not code.co_flags & CO_OPTIMIZED:
        return dict(frame.f_locals)
    if _may_keep_snapshot(code):  # reading would add to a dict that is the program's
        return {}
    snapshot = frame.f_locals
    variables = dict(snapshot)
    # Left there, they would outlive their variables. But a debugger writes the dict back when it goes on.
    if sys.getrefcount(snapshot) == OWN_REFERENCES and not sys.gettrace():
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            snapshot.pop(name, None)
    return variables


@functools.lru_cache(maxsize=256)
def _may_keep_snapshot(code: CodeType) -> bool:
    """As `config = locals()` does, and `exec` while it runs."""
    if "getargvalues" in code.co_names or "f_locals" in code.co_names:
        return True
    if SNAPSHOT_TAKERS.isdisjoint(code.co_names) and "exec" not in code.co_names:
        return False
    instructions = [each for each in dis.get_instructions(code) if each.opname not in ("PRECALL", "EXTENDED_ARG")]
    for load, call, use in zip(instructions, instructions[1:], instructions[2:]):
        name = load.argval if load.opname == "LOAD_GLOBAL" else ""
        takes_one = name in SNAPSHOT_TAKERS and (call.opname, call.arg) == ("CALL", 0)
        action = use.argval if use.opname in ("LOAD_METHOD", "LOAD_ATTR") else use.opname
        if name == "exec" or (takes_one and action not in GLANCES):
            return True
    return False
