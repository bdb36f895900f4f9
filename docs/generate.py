"""Makes the parts of the docs that come from the code: rule pages, samples, and real output. Run by `make docs`."""

import contextlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from graphlens.rules import all_rules
from graphlens.rules.pages import BLAME

ROOT = Path(__file__).resolve().parents[1]

FAMILIES = {
    "Detached branches": (
        "detached-branch dead-loss-term zero-gradient unused-parameter untrained-parameter discarded-detach"
    ),
    "Leaked history": "leaked-history freed-graph retained-graph needless-retain-graph wasted-graph repeated-forward",
    "In-place effects": "late-detach inplace-conflict silent-mutation aliased-snapshot",
    "Gradients": "stale-gradient nan-gradient stalled-update",
}

STOPPING = """import torch
from torch import nn

first = nn.Sequential(nn.Linear(64, 256), nn.Tanh(), nn.Linear(256, 64))
second, batch = nn.Linear(64, 1), torch.randn(100, 64)
{}
loss.backward()
"""
WAYS_TO_STOP = {
    "nothing": "loss = second(first(batch)).sum()",
    "detach": "loss = second(first(batch).detach()).sum()",
    "detach-clone": "loss = second(first(batch).detach().clone()).sum()",
    "detach-in-place": "code = first(batch)\nloss = second(code + 0).sum()\ncode.detach_()",
    "no-grad": "with torch.no_grad():\n    code = first(batch)\nloss = second(code).sum()",
    "frozen": "first.requires_grad_(False)\nloss = second(first(batch)).sum()",
}


def index(link: str) -> str:
    sections = []
    for family, names in FAMILIES.items():
        rules = [all_rules()[name] for name in names.split()]
        rows = [f"| {link.format(rule.name)} | {rule.severity} | {rule.page.summary} |\n" for rule in rules]
        sections.append(f"## {family}\n\n| rule | severity | what it finds |\n| --- | --- | --- |\n{''.join(rows)}")
    return "\n".join(sections)


def with_block(path: str, content: str) -> str:
    """A page, with what stands between its two markers replaced."""
    page = (ROOT / path).read_text()
    return re.sub(r"(?s)(<!-- generated -->\n).*(<!-- end -->)", lambda match: match[1] + content + match[2], page)


def pages_from_rules() -> dict[str, str]:
    files = {
        "docs/rules/README.md": with_block("docs/rules/README.md", index("[{0}]({0}.md)")),
        "samples/README.md": with_block("samples/README.md", index("[{0}]({0}/)")),
    }
    for rule in all_rules().values():
        files[f"docs/rules/{rule.name}.md"] = rule.manual
        files[f"samples/{rule.name}/faulty.py"] = rule.page.example(mended=False).replace(BLAME, "  # the fault")
        files[f"samples/{rule.name}/mended.py"] = rule.page.example(mended=True)
    return files


def run(source: str) -> tuple[str, str]:
    """The report and the picture."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("train.py").write_text(source)
        done = subprocess.run(
            [sys.executable, "-m", "graphlens", "run", "--notes", "train.py"],
            capture_output=True,
            text=True,
            check=True,
        )
        return done.stderr.lstrip(), Path(".graphlens/train-1/graph.svg").read_text()


def pages_from_runs() -> dict[str, str]:
    report, picture = run(all_rules()["detached-branch"].page.example(mended=False).replace(BLAME, ""))
    finding = report.partition("\n\n")[0]
    files = {
        "README.md": with_block("README.md", f"```text\n{finding}\n```\n"),
        "docs/pictures/detached-branch.svg": picture,
    }
    files["docs/pictures/leaked-history.svg"] = run(all_rules()["leaked-history"].page.example(mended=False))[1]
    rows = ["| | saved for backward | built in vain | picture |\n| --- | --- | --- | --- |\n"]
    for name, lines in WAYS_TO_STOP.items():
        report, files[f"docs/pictures/{name}.svg"] = run(STOPPING.format(lines))
        saved = re.findall(r"\n1 +train.py:\d+ +\d+ +(\S+ \w+)", report)[0]
        wasted = re.findall(r"no backward uses takes (\S+ \w+)", report) or ["-"]
        code = "<br>".join(f"`{line.strip()}`" for line in lines.splitlines())
        rows.append(f'| {code} | {saved} | {wasted[0]} | <img src="pictures/{name}.svg" width="260" alt="{name}"> |\n')
    files["docs/stopping-gradients.md"] = with_block("docs/stopping-gradients.md", "".join(rows))
    return files


if __name__ == "__main__":
    for name, text in (pages_from_rules() | pages_from_runs()).items():
        (ROOT / name).parent.mkdir(exist_ok=True)
        (ROOT / name).write_text(text)
