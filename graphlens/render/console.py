"""The pieces that all terminal output is made of. Everything goes through `Text`, so nothing is markup."""

import io
from collections.abc import Callable, Iterable, Sequence
from typing import IO

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from graphlens.render.safe import printable

PIPED_WIDTH = 160


def make_console(file: IO[str]) -> Console:
    console = Console(file=file, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, PIPED_WIDTH)
    return console


def as_plain_text(write: Callable[[Console], None], width: int = PIPED_WIDTH) -> str:
    buffer = io.StringIO()
    write(Console(file=buffer, width=width, color_system=None, force_jupyter=False))
    return buffer.getvalue()


def text(*parts: object) -> Text:
    """Each part is a value, or a value and its style."""
    pairs = (part if isinstance(part, tuple) else (part, "") for part in parts)
    return Text.assemble(*((printable(value), style) for value, style in pairs))


def say(console: Console, *parts: object, indent: int = 0, hang: int = 0) -> None:
    """On a terminal a long line wraps at a space. In a pipe it stays one line, for grep."""
    line = text(" " * indent, *parts)
    lines = line.wrap(console, max(console.width - indent - hang, 20)) if console.is_terminal else [line]
    for number, each in enumerate(lines):
        each.rstrip()
        console.print(Text(" " * (indent + hang) * bool(number)) + each, soft_wrap=True)


def table(
    console: Console, headings: Sequence[str], rows: Iterable[Sequence[object]], numeric: Sequence[int] = ()
) -> None:
    grid = Table(box=None, pad_edge=False, header_style="bold", padding=(0, 2, 0, 0))
    for column, heading in enumerate(headings):
        grid.add_column(text(heading), justify="right" if column in numeric else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(text, row))
    for line in console.render_lines(Padding(grid, 0, expand=False), pad=False):
        joined = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        joined.rstrip()
        console.print(joined, soft_wrap=True)
    console.print()
