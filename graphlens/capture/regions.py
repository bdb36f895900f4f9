"""Capture for part of a program. Under `graphlens run`, it is a slice of the recording that is going on."""

import sys
from types import FrameType
from typing import get_args

from torch import Tensor

from graphlens.capture.names import name_everything
from graphlens.capture.reached import nodes_of
from graphlens.capture.recorder import Recorder
from graphlens.capture.walker import walk
from graphlens.trace.reader import Trace, decode_records, decode_trace
from graphlens.trace.records import Definition, End, Step, StepFlag
from graphlens.trace.settings import Settings


def _definitions(data: bytes) -> Trace:
    trace = decode_trace(data)
    trace.records = [record for record in trace.records if isinstance(record, get_args(Definition))]
    return trace


class Region:
    def __init__(self, packages: list[str]) -> None:
        outer = Recorder.current()
        self.is_own = outer is None
        self.recorder = outer or Recorder(Settings(packages=tuple(packages)))
        self.start = 0
        if self.is_own:
            self.recorder.start()
        else:
            self.recorder.guard.run(self._begin_slice)

    def _begin_slice(self) -> None:
        self.recorder.schedule.close()
        self.start = len(self.recorder.writer.contents())
        self.recorder.growth.restart()
        self.recorder.schedule.warm_up()
        self.recorder.hooks.sync()

    def end(self, error: BaseException | None) -> Trace:
        recorder = self.recorder
        if self.is_own:
            recorder.finish(error)
            return decode_trace(recorder.writer.contents())
        recorder.guard.run(recorder.take_stock, error)
        data = recorder.writer.contents()
        trace = _definitions(data[: self.start or data.index(b"\n") + 1])
        trace.records += [*decode_records(data[self.start :] if self.start else b""), End(raised=error is not None)]
        return trace


def describe(tensor: Tensor, packages: list[str]) -> Trace:
    """The graph behind a tensor, as a trace with one step. Its nodes have lines if tracing was on as they were made."""
    recorder = Recorder.current() or Recorder(Settings(packages=tuple(packages)))
    step = recorder.guard.run(_describe, recorder, tensor, sys._getframe(1))
    trace = _definitions(recorder.writer.contents())
    trace.records += [step] if step else []
    return trace


def _describe(recorder: Recorder, tensor: Tensor, caller: FrameType) -> Step:
    graph = walk(nodes_of([tensor]))
    structure, _ = recorder.steps.structures.of(graph)
    leaves = [recorder.leaves.of(graph.nodes[position].variable).record.id for position in structure.accumulators]
    name_everything(caller, recorder.stacks, recorder.leaves)
    saved, parameters, hidden, devices = structure.reader.totals(
        graph.nodes, recorder.leaves.storages.entries, by_device=True
    )
    tags = [recorder.lifetimes.tag_of(node) for node in graph.nodes]
    described = recorder.steps.details.graph_of(graph, structure, saved, leaves, tags, wanted=True)
    stack, flags = recorder.stacks.of(caller), StepFlag.HIDES_TENSORS * hidden
    reached = recorder.leaves.set_of(leaves)
    return Step(1, stack, len(graph.nodes), saved, parameters, structure.id, described, reached, flags, devices=devices)
