"""Has Graphviz lay a graph out, in a process of its own and within a time limit."""

import shutil
import subprocess
import sys
from pathlib import Path

from graphlens.errors import InputError

FORMATS = ("svg", "png", "pdf", "dot")
LIMIT_SECONDS = 20
BUNDLED = (
    "import sys, pygraphviz;"
    "graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode());"
    "graph.graph_attr.update(dpi=sys.argv[2]);"
    "sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog='dot'))"
)


class LayoutError(InputError):
    pass


def lay_out(dot: str, kind: str) -> bytes:
    """By `dot` if it is on PATH, and otherwise by the Graphviz inside pygraphviz."""
    if kind == "dot":
        return dot.encode()
    dpi = "144" if kind == "png" else "72"
    engines = [[path, f"-T{kind}", f"-Gdpi={dpi}"] for path in filter(None, [shutil.which("dot")])]
    for command in (*engines, [sys.executable, "-P", "-c", BUNDLED, kind, dpi]):
        try:
            done = subprocess.run(command, input=dot.encode(), capture_output=True, timeout=LIMIT_SECONDS)
        except subprocess.TimeoutExpired:
            raise LayoutError(f"Graphviz took over {LIMIT_SECONDS} s; try --depth or --focus") from None
        except OSError:
            continue
        if done.returncode == 0 and done.stdout:
            return done.stdout
    raise LayoutError("Graphviz could not be run; install it (apt install graphviz, or brew install graphviz)")


def format_of(path: Path) -> str:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise InputError(f"cannot tell the format of {path}; end its name in .svg, .png, .pdf or .dot")
    return kind
