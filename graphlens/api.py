"""The Python API: the same capture and rules, for a notebook or for one region of a program."""

import html
import os
import socket
import time
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Self

lazy import torch

from graphlens.analysis.diagram import Diagram
from graphlens.analysis.folding import fold
from graphlens.analysis.graphs import graph_of
from graphlens.analysis.memory import By, Row
from graphlens.analysis.run import Run
from graphlens.analysis.sketch import extent_of
from graphlens.config import load_config
from graphlens.launch.folder import prepare
from graphlens.render import data
from graphlens.render.console import as_plain_text
from graphlens.render.dot import to_dot
from graphlens.render.layout import LayoutError, lay_out
from graphlens.render.memory import all_rows, show_breakdown
from graphlens.render.pictures import diagram_of_run
from graphlens.render.terminal import show_report
from graphlens.rules.engine import find_all
from graphlens.rules.finding import Finding
from graphlens.selection import selection_of
from graphlens.trace.reader import StoredRun, Trace
from graphlens.trace.runs import TRACE, Launch, new_token
from graphlens.trace.writer import encode_trace
lazy from graphlens.capture.regions import Region, describe


def _run_of(trace: Trace, packages: list[str], exit_code: int = 0) -> Run:
    launch = Launch(
        [], os.getcwd(), socket.gethostname(), exit_code=exit_code, ended=time.time(), saw_torch=True, packages=packages
    )
    return Run(StoredRun([launch], [trace]))


class _Displayed:
    """Jupyter shows the text and the picture."""

    def _diagram(self) -> Diagram:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self)

    def _repr_svg_(self) -> str | None:
        try:
            return lay_out(to_dot(fold(self._diagram())), "svg").decode()
        except LayoutError:
            return None

    def _repr_html_(self) -> str:
        picture = self._repr_svg_() or ""
        return f"<pre>{html.escape(str(self))}</pre>{picture[picture.find('<svg') :]}"


class Watch(_Displayed):
    """What `watch()` recorded. Its results can be read once the block has ended."""

    def __init__(self, select: list[str] | None = None, ignore: list[str] | None = None) -> None:
        self._config = load_config()
        self._selection = selection_of(select, ignore)
        self._ended: Run | None = None

    def __enter__(self) -> Self:
        self._region = Region(self._config.user_packages)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._ended = _run_of(self._region.end(error), self._config.user_packages, int(error is not None))
        del self._region

    @property
    def _run(self) -> Run:
        if self._ended is None:
            raise RuntimeError("the results of graphlens.watch() can be read only after its block has ended")
        return self._ended

    @cached_property
    def findings(self) -> list[Finding]:
        """Errors first, then warnings, then notes."""
        return find_all(self._run, self._selection)

    @cached_property
    def steps(self) -> list[data.StepSummary]:
        process = self._run.process()
        return [data.summarise(step, process.rank, process.places.of(step.stack)) for step in process.steps]

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Stores it as a run, which every command can open. An earlier run in `folder` is replaced."""
        token, trace = new_token(), self._run.stored.traces[0]
        path = prepare(Path(folder), "", self._run.launch, token)
        (path / f"{token}-{trace.header.pid}{TRACE}").write_bytes(encode_trace(trace.header, trace.records))
        return path

    def __str__(self) -> str:
        if self._ended is None:
            return "<graphlens.watch(), not finished>"
        return as_plain_text(lambda console: show_report(console, self._run, self.findings))

    def _diagram(self) -> Diagram:
        return diagram_of_run(self._run, self.findings)


class Inspection(_Displayed):
    """The graph behind one tensor."""

    def __init__(self, run: Run) -> None:
        self._run, self._process = run, run.process()
        self._step = self._process.steps[0]
        self._graph = graph_of(self._process, self._step)
        self.nodes: int = self._step.nodes
        self.saved_bytes: int = self._step.saved_bytes
        self.parameter_bytes: int = self._step.parameter_bytes

    def memory(self, by: str = "op") -> list[Row]:
        """The saved bytes by "op", "tensor" or, for a tensor that was computed under `watch()`, "module" or "line"."""
        return all_rows(self._process, self._step, self._graph, By(by), None) if self._graph else []

    def __str__(self) -> str:
        graph = self._graph
        by = By.MODULE if graph and any(node.module for node in graph.nodes) else By.OP
        breakdown = (
            as_plain_text(lambda console: show_breakdown(console, self._process, self._step, graph, by, None))
            if graph
            else ""
        )
        return f"{extent_of(self._step)}\n\n{breakdown}".rstrip()

    def _diagram(self) -> Diagram:
        diagram = diagram_of_run(self._run, [])
        diagram.title = extent_of(self._step)
        return diagram


def watch(*, select: list[str] | None = None, ignore: list[str] | None = None) -> Watch:
    """Records the block of a `with` statement, and leaves torch as it found it.

    with graphlens.watch() as run:
        train()
    print(run)
    """
    return Watch(select, ignore)


def inspect(tensor: torch.Tensor) -> Inspection:
    """The graph and the saved memory behind a tensor. It runs no backward pass, and changes nothing."""
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"graphlens.inspect() takes a tensor, not {type(tensor).__name__}")
    packages = load_config().user_packages
    return Inspection(_run_of(describe(tensor, packages), packages))
