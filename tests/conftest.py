import itertools
import sys
from dataclasses import dataclass

import hypothesis
import pytest
import torch
from helpers import GRAPHLENS, Recorded, call

from graphlens.capture import schedule
from graphlens.cli import app
from graphlens.errors import DEBUG_VARIABLE, InputError

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(DEBUG_VARIABLE, "1")


@pytest.fixture
def record(tmp_path):
    """Runs a script under capture in this process."""
    numbers = itertools.count()
    return lambda source, **options: Recorded(tmp_path / f"r{next(numbers)}", source, **options)


@pytest.fixture
def no_warm_up(monkeypatch):
    """Traces a small script as briefly as a large one would be."""
    monkeypatch.setattr(schedule, "WARM_UP_WORK", 0)


@pytest.fixture(params=["long", "brief"])
def tracing(request):
    """Runs a test with and without the longer warm-up that small scripts get."""
    if request.param == "brief":
        request.getfixturevalue("no_warm_up")


@dataclass
class Said:
    code: int
    out: str
    error: str = ""


@pytest.fixture
def cli(capfd, monkeypatch):
    """Runs a command that only reads, in this process."""

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["graphlens", *map(str, arguments)])
        try:
            app()
        except SystemExit as done:
            return Said(done.code, capfd.readouterr().out)
        except InputError as error:
            return Said(2, capfd.readouterr().out, str(error))

    return run


@pytest.fixture
def launch(tmp_path):
    """Runs a script through `graphlens run`, recording to ./run."""

    def run(source, *options, arguments=(), **more):
        (tmp_path / "train.py").write_text(source)
        return call(*GRAPHLENS, "run", "--out", "run", *options, "train.py", *arguments, cwd=tmp_path, **more)

    return run
