"""Two ways to run a script: in this process, which is quick, and through the real command."""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
import textwrap
import types
import warnings
from dataclasses import dataclass
from pathlib import Path

import torch

from graphlens.analysis.run import Run
from graphlens.capture.recorder import Recorder
from graphlens.capture.tripwire import tripwire
from graphlens.rules.engine import find_all
from graphlens.trace import runs
from graphlens.trace.settings import Settings

ROOT = Path(__file__).parents[1]
PRELUDE = "import torch; from torch import nn; import torch.nn.functional as F; torch.manual_seed(0)\n"
MARK = re.compile(r"# (?:expect: (\S+)|<-)")
GRAPHLENS = [sys.executable, "-m", "graphlens"]


def script(body):
    return PRELUDE + textwrap.dedent(body).lstrip("\n")


def marked_lines(source):
    return {number for number, line in enumerate(source.splitlines(), 1) if MARK.search(line)}


@dataclass
class Outcome:
    stdout: str
    error: BaseException | None
    variables: dict
    warnings: list


def execute(path, before=lambda: None, after=lambda error: None):
    module, stdout, error = types.ModuleType("__main__"), io.StringIO(), None
    module.__file__ = str(path)
    code = compile(path.read_text(), str(path), "exec")
    with contextlib.redirect_stdout(stdout), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        before()
        try:
            exec(code, vars(module))
        except Exception as raised:
            error = raised
        finally:
            after(error)
            torch.set_grad_enabled(True)
    return Outcome(
        stdout.getvalue(), error, vars(module), [(each.filename, each.lineno, str(each.message)) for each in caught]
    )


class Recorded:
    def __init__(self, directory, source, name="train.py", **settings):
        directory.mkdir(exist_ok=True)
        self.source, self.path, self.folder = source, directory / name, directory / "run"
        self.path.write_text(source)
        self.folder.mkdir()
        recorder = Recorder(Settings(**settings), self.folder / "test-1")
        tripwire.lay()
        self.outcome = execute(self.path, recorder.start, recorder.finish)
        tripwire.trip()
        launch = runs.Launch(
            [name], str(directory), "host", exit_code=int(bool(self.outcome.error)), ended=0, saw_torch=True
        )
        launch.store(self.folder, "test")
        self.run = Run.read(self.folder)
        self.findings = find_all(self.run)
        self.loud = [each for each in self.findings if each.severity != "note"]

    @property
    def process(self):
        return self.run.process()

    @property
    def failures(self):
        return [gap for gap in self.run.gaps if "failed" in gap]

    def assert_quiet(self):
        assert self.outcome.error is None
        assert [(each.rule, str(each.location), each.message) for each in self.loud] == []
        assert self.failures == []

    def assert_finds(self, rule):
        """That rule alone, at a marked line."""
        assert [each.rule for each in self.loud] == [rule], [each.message for each in self.loud]
        assert self.loud[0].location.line in marked_lines(self.source), self.loud[0].location
        assert self.failures == []
        return self.loud[0]


def call(*command, cwd, env=None, **options):
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0", **(env or {})}
    arguments = list(map(str, command))
    return subprocess.run(arguments, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300, **options)


def stored_report(cwd, folder="run"):
    done = call(*GRAPHLENS, "report", folder, "--format", "json", cwd=cwd)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def loud_in(report):
    return [(each["rule"], each["location"]["line"]) for each in report["findings"] if each["severity"] != "note"]
