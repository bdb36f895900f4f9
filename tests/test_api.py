"""The Python API: in a program, under `graphlens run`, in a notebook and in pytest."""

import sys

import pytest
import torch
from helpers import call, loud_in, script, stored_report
from torch import nn

import graphlens

CUT = """
first, second = nn.Linear(2, 2), nn.Linear(2, 1)
opt = torch.optim.SGD([*first.parameters(), *second.parameters()], lr=0.1)
def train(steps):
    for _ in range(steps):
        opt.zero_grad()
        second(first(torch.ones(2)).detach()).sum().backward()
        opt.step()
"""


def test_watch_gives_findings_steps_and_a_run(cli):
    first, second = nn.Linear(2, 2), nn.Linear(2, 1)
    optimizer = torch.optim.SGD([*first.parameters(), *second.parameters()], lr=0.1)
    with graphlens.watch() as run:
        line = sys._getframe().f_lineno + 1
        second(first(torch.ones(2)).detach()).sum().backward()
        optimizer.step()
        with pytest.raises(RuntimeError, match="after its block has ended"):
            print(run.findings)
    (finding,) = run.findings
    assert (finding.rule, finding.location.line, len(run.steps)) == ("detached-branch", line, 1)
    assert finding.message.startswith("first gets no gradient")
    assert finding.message in cli("report", run.save("saved")).out


@pytest.mark.parametrize(("select", "rules"), [(None, []), (["detached-branch"], ["detached-branch"])])
def test_what_watch_selects_overrides_what_the_project_ignores(tmp_path, monkeypatch, select, rules):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").write_text('[tool.graphlens]\nignore = ["detached-branch"]')
    first, second = nn.Linear(2, 2), nn.Linear(2, 1)
    optimizer = torch.optim.SGD([*first.parameters(), *second.parameters()], lr=0.1)
    with graphlens.watch(select=select) as run:
        second(first(torch.ones(2)).detach()).sum().backward()
        optimizer.step()
    assert [finding.rule for finding in run.findings] == rules


def test_inspect_runs_no_backward():
    weight = nn.Parameter(torch.ones(100))
    loss = weight.exp().sin().sum()
    seen = graphlens.inspect(loss)
    assert (seen.nodes, seen.saved_bytes, weight.grad) == (4, 400, None)
    assert [(row.name, row.size) for row in seen.memory()] == [("exp", 400)]
    assert "weight" in seen._repr_svg_() and str(seen).startswith("4 nodes, 400 B saved")
    assert graphlens.inspect(torch.ones(1)).nodes == 0
    loss.backward()


def test_watch_under_graphlens_run(launch, tmp_path):
    watched = "import graphlens\ntrain(150)\nwith graphlens.watch() as run:\n    train(3)\ntrain(2)\n"
    done = launch(script(CUT + watched + "print(len(run.steps), [each.rule for each in run.findings])"))
    report = stored_report(tmp_path)
    assert (done.stdout, len(report["steps"]), loud_in(report)) == (
        "3 ['detached-branch']\n",
        155,
        [("detached-branch", 7)],
    )


def test_in_a_real_kernel():
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    cells = [
        script(CUT),
        "import graphlens\nwith graphlens.watch() as run:\n    train(3)\nrun",
        "graphlens.inspect(first(torch.ones(2)))",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.NotebookClient(notebook, timeout=120, extra_arguments=[]).execute()
    watched, inspected = (cell.outputs[-1].data for cell in notebook.cells[1:])
    assert "second(first(torch.ones(2)).detach()).sum().backward()" in watched["text/plain"]
    assert "the graph is cut here" in watched["image/svg+xml"] and "linear" in inspected["image/svg+xml"]


def test_pytest_plugin(tmp_path):
    tests = "def test_cut():\n    train(2)\ndef test_fine():\n    first(torch.ones(2)).sum().backward()\n"
    (tmp_path / "test_model.py").write_text(script(CUT + tests))
    assert "2 passed" in call(sys.executable, "-m", "pytest", cwd=tmp_path).stdout
    output = call(sys.executable, "-m", "pytest", "--graphlens", cwd=tmp_path).stdout
    assert "1 failed, 1 passed" in output and "error[detached-branch] first gets no gradient" in output
