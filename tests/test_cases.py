"""Every case is found at its line and alone, or is quiet; and prints what it would without graphlens."""

import re
from pathlib import Path

import pytest
from helpers import MARK, execute

from graphlens.rules import all_rules

CASES = Path(__file__).with_name("cases")


def named(pattern):
    return [pytest.param(path, id=str(path.relative_to(CASES))) for path in sorted(CASES.glob(pattern))]


@pytest.mark.usefixtures("tracing")
@pytest.mark.parametrize("path", named("faults/*/bug.py"))
def test_fault_is_found_at_its_line(record, path):
    lines = enumerate(path.read_text().splitlines(), 1)
    marks = {(rule, number) for number, line in lines if (mark := MARK.search(line)) for rule in mark[1].split("|")}
    done = record(path.read_text())
    found = done.loud or [each for each in done.findings if each.rule == "wasted-graph"]
    if found and (asked := re.search(r"--trace (\d+):(\d+)", found[0].fix)):  # a one-off, in an untraced step
        found = record(path.read_text(), trace=(int(asked[1]), int(asked[2]))).loud
    assert len(found) == 1 and (found[0].rule, found[0].location.line) in marks


@pytest.mark.usefixtures("tracing")
@pytest.mark.parametrize("path", named("faults/*/fixed.py") + named("correct/*.py"))
def test_correct_script_is_quiet_and_unchanged(record, path):
    done = record(path.read_text())
    done.assert_quiet()
    assert done.outcome.stdout == execute(path).stdout


def test_there_are_nineteen_rules():
    assert len(all_rules()) == 19


@pytest.mark.parametrize("rule", all_rules().values(), ids=all_rules())
def test_examples_on_a_rules_page(record, cli, rule):
    faulty = record(rule.page.example(mended=False))
    assert faulty.assert_finds(rule.name).fix
    assert cli("graph", faulty.folder, "-o", "out.dot").code == 0
    assert rule.name in Path("out.dot").read_text()
    record(rule.page.example(mended=True)).assert_quiet()
