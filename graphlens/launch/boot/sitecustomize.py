"""Python runs this at start-up in each process under `graphlens run`, which put its folder on PYTHONPATH.

The interpreter may be any, with or without graphlens, so this file keeps to old syntax.
"""

import importlib
import os
import sys


def _enter() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    try:
        from graphlens.launch.entry import arm
    except Exception:
        pass  # another environment's Python; the report says when no process imported torch
    else:
        arm()

    # Give way to the sitecustomize that would have run without us.
    ours = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


_enter()
