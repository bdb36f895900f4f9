"""The docs' commands and examples run, and their generated parts are up to date."""

import re
import runpy
import shlex
import shutil

import pytest
from helpers import GRAPHLENS, ROOT, call

from graphlens.rules import all_rules

GENERATOR = runpy.run_path(str(ROOT / "docs" / "generate.py"))
PAGES = [ROOT / "README.md", ROOT / "samples" / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def pages_with(language):
    return [pytest.param(page, id=str(page.relative_to(ROOT))) for page in PAGES if blocks(page, language)]


@pytest.mark.parametrize("part", ["pages_from_rules", "pages_from_runs"])
def test_generated_parts_are_current(part):
    # A picture's layout depends on the version of Graphviz.
    stale = [
        name
        for name, text in GENERATOR[part]().items()
        if not name.endswith(".svg") and (ROOT / name).read_text() != text
    ]
    assert stale == [], "run `make docs`"


def test_every_rule_is_in_the_index():
    assert sorted(" ".join(GENERATOR["FAMILIES"].values()).split()) == sorted(all_rules())


@pytest.mark.parametrize("page", pages_with("console"))
def test_commands_run(page, tmp_path, cli):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    for command in re.findall(r"(?m)^\$ graphlens (.*)", "".join(blocks(page, "console"))):
        words = shlex.split(command, comments=True)
        starts_a_script = words[0] == "run" or any(word.endswith(".py") for word in words)
        code = call(*GRAPHLENS, *words, cwd=tmp_path).returncode if starts_a_script else cli(*words).code
        assert code == int("# exits 1" in command), command


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples_run(page, capsys):
    exec("\n".join(blocks(page, "python")), {})
    assert "detached-branch" in capsys.readouterr().out


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r'(?:\]\(|src=")([^)"#:]+)[)"#]', page.read_text())]
    assert links and [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
