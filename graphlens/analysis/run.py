"""A whole run: its processes in the order of their ranks, and what could not be observed."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from graphlens.analysis import words
from graphlens.analysis.process import Process, union
from graphlens.errors import InputError
from graphlens.trace.reader import StoredRun, read_run
from graphlens.trace.records import Compiled, Gap, Step, StepFlag

COMPILED = "graphlens cannot see inside a compiled region; `run --eager` turns compilation off."
SCRIPTED = "graphlens cannot see inside TorchScript."
HIDDEN = 'Some nodes hide what they saved (checkpoints, in-place ops on views), so sizes read "at least".'
APPROXIMATE = "Long histories were counted from earlier steps' totals, so figures with ~ are approximate."


class Run:
    def __init__(self, stored: StoredRun, packages: Iterable[str] = ()) -> None:
        self.stored, self.folder = stored, stored.folder
        self.launch = stored.launches[0]
        traces = sorted(stored.traces, key=lambda trace: (trace.header.rank, trace.header.host, trace.header.pid))
        by_host = {launch.host: launch for launch in stored.launches}
        processes = [Process(trace, by_host.get(trace.header.host, self.launch), packages) for trace in traces]
        self.processes = [each for each in processes if each.steps or each.crashes] or processes
        taken: set[int] = set()
        for process in self.processes:  # workers that know no rank all say 0
            while process.rank in taken:
                process.rank += 1
            taken.add(process.rank)

    @classmethod
    def read(cls, folder: Path, packages: Iterable[str] = ()) -> Run:
        return cls(read_run(folder), packages)

    @property
    def exit_code(self) -> int | None:
        """None while it is running, or if graphlens itself was killed."""
        codes = [launch.exit_code for launch in self.stored.launches]
        return next((code for code in codes if code), None if None in codes else 0)

    def process(self, rank: int | None = None) -> Process:
        if not self.processes:
            raise InputError(f"{self.folder} has no steps")
        for process in self.processes:
            if rank in (None, process.rank):
                return process
        raise InputError(f"no rank {rank}; this run has {words.listed([str(each.rank) for each in self.processes], 9)}")

    @cached_property
    def gaps(self) -> list[str]:
        gaps = [*self.stored.gaps, *(gap for launch in self.stored.launches for gap in launch.gaps)]
        if not gaps and not any(process.steps for process in self.processes):
            gaps.append(self._why_no_steps())
        for process in self.processes:
            gaps += [gap.text for gap in process.all(Gap)]
            kinds = {node.kind for graph in process.graphs.values() for node in graph.nodes}
            flags = union({step.flags for step in process.steps})
            applying = {
                COMPILED: process.all(Compiled),
                SCRIPTED: any(kind.endswith("DifferentiableGraphBackward") for kind in kinds),
                HIDDEN: flags & StepFlag.HIDES_TENSORS,
                APPROXIMATE: flags & StepFlag.APPROXIMATE,
            }
            gaps += [text for text, applies in applying.items() if applies]
        return list(dict.fromkeys(gaps))

    def _why_no_steps(self) -> str:
        if self.launch.ended is None and self.folder:
            return "No step has finished yet."
        if self.processes or any(launch.saw_torch for launch in self.stored.launches):
            return "The script never called backward() or autograd.grad, so there are no steps."
        return (
            "The script never imported torch. (A Python started with -I, -E or -S, or one without graphlens, "
            "cannot be observed.)"
        )


def step_of(process: Process, index: int) -> Step:
    if index not in process.step_at:
        has = words.step_range(process.steps[0].index, process.steps[-1].index) if process.steps else "no steps"
        raise InputError(f"no step {index}; this run has {has}")
    return process.step_at[index]
