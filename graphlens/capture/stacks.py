"""Call stacks, each written once."""

import itertools
import linecache
import os
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType, TracebackType
from typing import NamedTuple

import torch

from graphlens.capture.shims import is_ours
from graphlens.trace.records import Site, Stack
from graphlens.trace.usercode import is_user_file, library_folders
from graphlens.trace.writer import Writer

TORCH_FOLDER = os.path.join(os.path.dirname(torch.__file__), "")
MOST_FRAMES = 256
MOST_USER_SPANS = 64
"""Of a deeper recursion the innermost are kept, or each op would cost as much as the recursion is deep."""
MOST_LINES = 12
MOST_CHARACTERS = 400

Anchor = tuple[FrameType | None, int]
"""A frame that is waiting for a call to return, and its stack."""
ROOT: Anchor = (None, 0)


class Span(NamedTuple):
    """An expression in a file. Columns count UTF-8 bytes, as `ast` does."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int


def storable(text: str) -> str:
    """File names may hold surrogates, which JSON cannot."""
    return text.encode(errors="backslashreplace").decode()


def frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


class Stacks:
    def __init__(self, writer: Writer, packages: Iterable[str]) -> None:
        self.writer = writer
        self.libraries = library_folders()
        self.packages = tuple(packages)
        self.by_key: dict[int, int] = {}
        self.codes: dict[int, CodeType] = {}  # kept alive, so that the ids in keys stay theirs
        self.sites_at: dict[tuple[int, int], int] = {}
        """By a frame's code and instruction. Our own frames have site 0."""
        self.sites: dict[tuple[Span, str], int] = {}
        self.own_spans: list[tuple[Span, ...]] = [()]
        """For each site, its span if it is in user code."""
        self.links: dict[tuple[int, int], int] = {}
        self.user_spans: list[tuple[Span, ...]] = [()]
        """For each stack, its frames in user code, outermost first."""
        self.user_files: dict[str, None] = {}
        self.gists: list[int] = [0]
        """The same for stacks that differ only in the turns that a recursion took."""

    def is_user(self, file: str) -> bool:
        return is_user_file(file, self.libraries, self.packages)

    def user_frames(self, frame: FrameType | None) -> list[FrameType]:
        return [each for each in frames_from(frame) if self.is_user(each.f_code.co_filename)]

    def of(self, frame: FrameType, anchor: Anchor = ROOT) -> int:
        """With an `anchor`, only the frames inside it are looked at."""
        known, base = anchor
        parts = [base]
        current: FrameType | None = frame
        for _ in range(MOST_FRAMES):
            if current is known:
                break
            if current is None:  # a coroutine or greenlet has been switched to
                return self.of(frame)
            parts += id(current.f_code), current.f_lasti
            current = current.f_back
        stack = self.by_key.get(key := hash(tuple(parts)))
        if stack is None:
            frames = itertools.islice(frames_from(frame), len(parts) // 2)
            places = [(each.f_code, each.f_lasti, each.f_lineno) for each in frames]
            stack = self.by_key[key] = self._build(places[::-1], base)
        return stack

    def of_traceback(self, traceback: TracebackType | None) -> int:
        places = []
        while traceback is not None:
            places.append((traceback.tb_frame.f_code, traceback.tb_lasti, traceback.tb_lineno))
            traceback = traceback.tb_next
        return self._build(places)

    def of_span(self, span: Span, function: str) -> int:
        return self._link(0, self._site_of(span, function))

    def _build(self, places: list[tuple[CodeType, int, int]], stack: int = 0) -> int:
        for code, instruction, line in places:
            if (site := self.sites_at.get(key := (id(code), instruction))) is None:
                self.codes[id(code)] = code
                site = 0 if is_ours(code) else self._site_of(_span(code, instruction, line), code.co_qualname)
                self.sites_at[key] = site
            if site:
                stack = self._link(stack, site)
        return stack

    def _site_of(self, span: Span, function: str) -> int:
        if (span, function) not in self.sites:
            self.sites[span, function] = len(self.own_spans)
            self.writer.add(_site(len(self.own_spans), span, function))
            self.own_spans.append((span,) if self.is_user(span.file) else ())
            self.user_files.update(dict.fromkeys(each.file for each in self.own_spans[-1]))
        return self.sites[span, function]

    def _link(self, caller: int, site: int) -> int:
        if (caller, site) not in self.links:
            self.links[caller, site] = len(self.user_spans)
            self.writer.add(Stack(len(self.user_spans), site, caller))
            self.user_spans.append((self.user_spans[caller] + self.own_spans[site])[-MOST_USER_SPANS:])
            self.gists.append(hash((frozenset(self.user_spans[-1]), site)))
        return self.links[caller, site]


def _span(code: CodeType, instruction: int, line: int | None) -> Span:
    line = line or code.co_firstlineno
    if code.co_filename.startswith(TORCH_FOLDER):  # its functions are long, and only have to be told apart
        return Span(code.co_filename, line, instruction, line, instruction)
    _, end_line, column, end_column = next(itertools.islice(code.co_positions(), max(instruction, 0) // 2, None))
    return Span(code.co_filename, line, column or 0, end_line or line, end_column or 0)


def _site(number: int, span: Span, function: str) -> Site:
    site = Site(number, storable(span.file), span.line, storable(function))
    if span.file.startswith(TORCH_FOLDER):  # never quoted, and slow to read
        return site
    lines = linecache.getlines(span.file)[span.line - 1 : min(span.end_line, span.line + MOST_LINES)]
    site.text = tuple(storable(line.rstrip()[:MOST_CHARACTERS]) for line in lines)
    if lines and span.end_column:
        first = site.text[0].encode()
        end = span.end_column if span.end_line == span.line else len(first)
        site.columns = (len(first[: span.column].decode(errors="ignore")), len(first[:end].decode(errors="ignore")))
    return site
