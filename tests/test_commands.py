"""The commands that read a stored run."""

import json
import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from helpers import script

from graphlens.rules import rule_named

FIXTURE = Path(__file__).with_name("format-1")

HEADS = script("""
    model = nn.ModuleDict({"trunk": nn.Linear(4, 8), "main": nn.Linear(8, 1), "probe": nn.Linear(8, 1)})
    opt = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(4):
        shared = model.trunk(torch.randn(16, 4)).tanh()
        main_loss = model.main(shared).square().mean()
        probe_loss = model.probe(shared.detach()).square().mean()
        opt.zero_grad()
        (main_loss + 0.5 * probe_loss).backward()
        opt.step()
""")
BLOCKS = """
from torch.utils.checkpoint import checkpoint
class Block(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(16, 64), nn.GELU(), nn.Linear(64, 16))
model = nn.ModuleList(Block() for _ in range({count}))
x = torch.randn(32, 16)
for number, block in enumerate(model):
    x = x + {call}
x.square().mean().backward()
"""
HOSTILE = '</script><b>"[bold]{a|b}\\N\x1b[31m&é名'


def blocks(count=12, call="block(x)"):
    return script(BLOCKS.format(count=count, call=call))


def example(rule, mended=False):
    return rule_named(rule).page.example(mended=mended)


def svg_texts(path):
    return ["".join(each.itertext()) for each in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def test_report_reads_like_a_compilers(record, cli):
    said = cli("report", record(example("detached-branch")).folder)
    assert said.out.splitlines()[:5] == [
        "error[detached-branch] encoder gets no gradient (4 parameters, 676 values, steps 1-20)",
        "  --> train.py:12",
        "   |",
        "12 | code = torch.tensor(code.tolist()).round()  # <-",
        "   |                     ^^^^^^^^^^^^^ the graph is cut here",
    ]


def test_report_quotes_the_script_as_it_was(record, cli):
    done = record(example("detached-branch"))
    done.path.unlink()
    assert "code.tolist()" in cli("report", done.folder).out


def test_json_report(record, cli):
    report = json.loads(cli("report", record(example("retained-graph")).folder, "--format", "json").out)
    assert (report["format"], report["exit_code"], len(report["steps"])) == (1, 0, 100)
    assert (
        report["steps"][0].items()
        >= {"index": 1, "rank": 0, "location": {"file": "train.py", "line": 13}, "nodes": 10}.items()
    )
    assert report["findings"][0].items() >= {"rule": "retained-graph", "severity": "warning", "ranks": [0]}.items()


def test_reach_table_and_why(record, cli):
    folder = record(HEADS).folder
    rows = [re.split(r"  +", line) for line in cli("report", folder).out.splitlines()]
    assert ["Gradient from", "main_loss", "probe_loss"] in rows
    assert ["model.trunk", "reached", "stopped at line 7"] in rows
    assert ["model.probe", "-", "reached"] in rows
    answer = cli("why", "trunk", folder).out
    assert "model.trunk -> tanh -> model.main -> square -> mean" in answer
    assert "stopped before model.trunk, at train.py:7" in answer
    assert "nearest: model.trunk" in cli("why", "model.trnk", folder).error


def test_detach_table_lists_harmless_sites_too(record, cli):
    done = record(
        script("""
        w = torch.ones(1000, requires_grad=True)
        unused = w.exp()
        unused.detach_()
        w.sum().backward()
    """)
    )
    assert re.search(r"train.py:4 +0 +4.0 kB +0 B", cli("report", done.folder).out)


def test_notes_are_counted_unless_asked_for(record, cli):
    folder = record(script("m = nn.Linear(8, 2)\nm(torch.ones(8))\nm(torch.ones(8)).sum().backward()\n")).folder
    assert "1 note" in cli("report", folder).out and "note[" not in cli("report", folder).out
    assert "note[wasted-graph]" in cli("report", folder, "--notes").out


def test_fail_on(record, cli):
    folder = record(example("retained-graph")).folder
    assert [
        cli("report", folder, *options).code for options in ([], ["--fail-on", "error"], ["--fail-on", "warning"])
    ] == [0, 0, 1]


def test_github_annotation(record, cli):
    (line,) = cli(
        "report", record(example("detached-branch"), name="a,b.py").folder, "--format", "github"
    ).out.splitlines()
    assert line.startswith("::error file=a%2Cb.py,line=12,title=graphlens detached-branch::encoder gets no gradient")


@pytest.mark.skipif("SARIF_SCHEMA" not in os.environ, reason="set SARIF_SCHEMA to the schema's file, as .ci/run does")
def test_sarif_fits_its_schema(record, cli):
    log = json.loads(
        cli("report", record(example("detached-branch"), name="my model.py").folder, "--format", "sarif").out
    )
    jsonschema.validate(log, json.loads(Path(os.environ["SARIF_SCHEMA"]).read_text()))
    assert (
        log["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "my%20model.py"
    )


def memory_of(cli, folder, *options):
    return json.loads(cli("memory", folder, "--format", "json", *options).out)


@pytest.mark.parametrize("by", ["module", "line", "op", "tensor"])
def test_memory_rows_add_up(record, cli, by):
    for source in (blocks(), example("leaked-history")):
        folder = record(source).folder
        memory = memory_of(cli, folder, "--by", by)
        assert sum(row["size"] for row in memory["rows"]) == memory["step"]["saved_bytes"] > 0
        assert "total" in cli("memory", folder, "--by", by).out


@pytest.mark.parametrize("remedy", ["checkpoint(block, x, use_reentrant=False)", "block(x).detach()"])
def test_only_here_is_what_really_goes(record, cli, remedy):
    before = memory_of(cli, record(blocks(3)).folder, "--depth", "2")
    after = memory_of(cli, record(blocks(3, f"({remedy} if number == 1 else block(x))")).folder)
    promised = next(row["only"] for row in before["rows"] if row["name"] == "model.1")
    assert before["step"]["saved_bytes"] - after["step"]["saved_bytes"] == promised


def test_memory_shows_small_views_and_growth(record, cli):
    pinned = record(script("(nn.Parameter(torch.ones(10)) * torch.ones(1000, 10)[0]).sum().backward()\n"))
    assert "a view of 40 B pins the whole storage, 40.0 kB" in cli("memory", pinned.folder).out
    assert "434.7 kB in 294 nodes" in cli("memory", record(example("leaked-history")).folder).out


def diff_of(cli, *sides):
    return json.loads(cli("diff", *sides, "--format", "json").out)


def test_diff_of_a_fault_and_its_mend(record, cli):
    faulty, mended = (record(example("detached-branch")).folder, record(example("detached-branch", True)).folder)
    diff = diff_of(cli, faulty, mended)
    assert ([each["rule"] for each in diff["findings"]["fixed"]], diff["findings"]["new"]) == (["detached-branch"], [])
    assert diff["gradient"] == {
        "gained": ["encoder.0.bias", "encoder.0.weight", "encoder.2.bias", "encoder.2.weight"],
        "lost": [],
    }
    assert (diff["nodes"]["added"], diff["nodes"]["removed"]) == (10, 0)
    assert [
        cli("diff", *sides, "--fail-on", "error").code
        for sides in ((faulty, mended), (mended, faulty), (faulty, faulty))
    ] == [0, 1, 0]
    assert cli("diff", faulty, mended, "-o", "diff.svg").code == 0
    assert "+ 0: linear" in svg_texts("diff.svg")


def test_moved_lines_and_renamed_variables_are_no_change(record, cli):
    source = example("detached-branch")
    moved = "\n\n" + source.replace("decoder", "reader")
    assert cli("diff", record(source).folder, record(moved, name="other.py").folder).out.startswith("No change")


def test_one_detach_is_one_change(record, cli):
    diff = diff_of(
        cli, record(blocks()).folder, record(blocks(call="(block(x).detach() if number == 5 else block(x))")).folder
    )
    assert diff["gradient"]["lost"] == ["model.5.0.bias", "model.5.0.weight", "model.5.2.bias", "model.5.2.weight"]
    assert [(change["added"], change["nodes"]) for change in diff["changes"]] == [(False, 9)]


def test_diff_of_two_steps_and_of_strangers(record, cli):
    folder = record(example("leaked-history")).folder
    assert diff_of(cli, f"{folder}@3", f"{folder}@40")["nodes"].items() >= {"added": 37 * 6, "removed": 0}.items()
    assert "too little in common" in cli("diff", record(blocks()).folder, record(example("nan-gradient")).folder).out


def test_picture_marks_the_cut_and_draws_the_branch_behind_it(record, cli):
    cli("graph", record(example("detached-branch")).folder, "-o", "graph.svg")
    assert {"encoder", "decoder", "0: linear", "the graph is cut here"} <= set(svg_texts("graph.svg"))
    assert "stroke-dasharray" in Path("graph.svg").read_text()


def test_repeats_fold_and_focus_opens(record, cli):
    folder = record(blocks()).folder
    cli("graph", folder, "-o", "all.svg")
    assert "1: gelu \N{MULTIPLICATION SIGN}12" in svg_texts("all.svg")
    cli("graph", folder, "--focus", "model.4", "-o", "one.svg")
    assert "1: gelu" in svg_texts("one.svg")
    assert "unknown module" in cli("graph", folder, "--focus", "nothing", "-o", "one.svg").error


def test_a_graph_without_repeats_is_cut_down(record, cli):
    lines = "".join(f"x = (x * w[{number % 4}]).{'tanh' if number % 3 else 'sin'}()\n" for number in range(1500))
    done = record(
        script(f"w = nn.ParameterList(torch.ones(2) for _ in range(4)); x = torch.ones(2)\n{lines}x.sum().backward()\n")
    )
    assert cli("graph", done.folder, "-o", "graph.svg").code == 0
    assert 3 < Path("graph.svg").read_text().count('class="node"') <= 300


@pytest.mark.parametrize(
    ("suffix", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")]
)
def test_every_format_without_dot_on_the_path(cli, monkeypatch, suffix, start):
    monkeypatch.setenv("PATH", "")
    assert cli("graph", FIXTURE, "-o", f"graph.{suffix}").code == 0
    assert Path(f"graph.{suffix}").read_bytes().startswith(start)


def test_without_any_graphviz_the_source_is_left(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("graphlens.render.layout.BUNDLED", "raise SystemExit(1)")
    assert "install it" in cli("graph", FIXTURE, "-o", "graph.svg").error
    assert Path("graph.dot").read_text().startswith("digraph")


def hostile_run(record):
    source = script(f"""
        model = nn.ModuleDict({{{HOSTILE!r}: nn.Sequential(nn.Linear(2, 2), nn.Tanh()), "head": nn.Linear(2, 1)}})
        opt = torch.optim.SGD(model.parameters(), lr=0.1)
        code = model[{HOSTILE!r}](torch.ones(2)).detach()  # {HOSTILE}
        model.head(code).sum().backward()
        opt.step()
    """)
    return record(source, name='[red]"{名|b}<i>.py')


def test_users_text_stays_text(record, cli):
    folder, shown = hostile_run(record).folder, HOSTILE.replace("\x1b", "\\x1b")
    report = cli("report", folder).out
    assert f"model.{shown} gets no gradient" in report and '[red]"{名|b}<i>.py:4' in report and "\x1b" not in report
    assert cli("graph", folder, "-o", "graph.svg").code == 0
    assert any(shown in text for text in svg_texts("graph.svg"))


@pytest.mark.parametrize(
    "command",
    [
        ["report"],
        ["report", "--format", "html"],
        ["graph", "-o", "out.svg"],
        ["memory"],
        ["why", "encoder"],
        ["diff", FIXTURE],
    ],
    ids=lambda command: str(command[0]),
)
def test_every_command_opens_format_1(cli, command):
    assert cli(*command, FIXTURE).code == 0


def test_format_1_opens_whole(cli):
    report = json.loads(cli("report", FIXTURE, "--format", "json").out)
    assert [(each["rule"], each["location"]["line"]) for each in report["findings"]] == [("detached-branch", 12)]
    assert [(step["nodes"], step["saved_bytes"]) for step in report["steps"]] == [(10, 17408)] * 3


def test_bad_runs_are_refused_and_a_torn_last_line_is_not(cli):
    folder = Path(shutil.copytree(FIXTURE, "run"))
    (trace,) = folder.glob("*.jsonl")
    whole = trace.read_bytes()
    assert "is not a graphlens run" in cli("report", ".").error
    assert "no run under" in cli("report").error
    assert "no step 99" in cli("memory", folder, "--step", "99").error
    assert "no rank 3" in cli("memory", folder, "--rank", "3").error
    assert "unknown rule" in cli("explain", "leaky").error
    trace.write_bytes(whole + b'["step",4,')
    assert cli("report", folder).code == 0
    trace.write_bytes(whole.replace(b'["op",', b"?", 1))
    assert "is damaged" in cli("report", folder).error
    trace.write_bytes(whole.replace(b'"format":1', b'"format":2', 1))
    assert "newer" in cli("report", folder).error
