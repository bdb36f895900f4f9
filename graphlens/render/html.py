"""The report as one offline page. The page's script only opens and closes modules; all looks are made here."""

import html
from importlib import resources
from string import Template

import msgspec

from graphlens.analysis import folding, words
from graphlens.analysis.diagram import Diagram, Item, Note
from graphlens.analysis.paths import prefixes
from graphlens.analysis.process import Process
from graphlens.analysis.run import Run
from graphlens.render import dot, looks, pictures
from graphlens.render.console import as_plain_text
from graphlens.render.data import Json, finding_data
from graphlens.render.safe import printable
from graphlens.render.terminal import show_overview
from graphlens.rules.finding import Finding
from graphlens.trace.records import Step

OVERVIEW_WIDTH = 72
MOST_VIEWS = 24
MOST_NODES_IN_VIEWS = 300_000
MOST_ITEMS = 500
MOST_POINTS = 600
MOST_SAVED = 12


def page(run: Run, findings: list[Finding]) -> str:
    def asset(name: str) -> str:
        return (resources.files(__package__) / "web" / name).read_text("utf-8")

    content = msgspec.json.encode(_content(run, findings)).decode()
    return Template(asset("report.html")).substitute(
        title=html.escape(printable(" ".join(run.launch.arguments) or "graphlens")),
        style=asset("report.css"),
        licences=html.escape(asset("vendor/LICENSES.txt")),
        libraries=asset("vendor/viz.js") + "\n" + asset("vendor/d3-zoom.js"),
        content=content.replace("<", "\\u003c"),  # so that no text can end the script element
        script=asset("report.js"),
    )


def _content(run: Run, findings: list[Finding]) -> Json:
    content: Json = {
        "overview": as_plain_text(lambda console: show_overview(console, run, findings), OVERVIEW_WIDTH),
        "findings": [_finding(each) for each in findings],
        "defaults": {"graph": looks.GRAPH, "node": looks.NODE, "edge": looks.EDGE, "cluster": looks.CLUSTER},
        "views": [],
        "steps": [],
        "chart": [],
    }
    if not run.processes:
        return content
    process = run.process(findings[0].ranks[0] if findings else None)
    loud = pictures.loud(findings, process)
    wanted = [pictures.step_for(process, each) for each in loud] or [pictures.typical_step(process)]
    for finding, step in zip(loud, wanted):
        content["findings"][findings.index(finding)]["step"] = step.index if step else 0
    views: dict[object, int] = {}
    budget = MOST_NODES_IN_VIEWS
    spread = process.steps[:: len(process.steps) // MOST_VIEWS + 1]
    for step in (*wanted, *spread, *process.steps):
        if _key(step) not in views and len(views) < MOST_VIEWS and (budget > 0 or step in wanted):
            views[_key(step)] = len(views)
            budget -= step.nodes if step else 0
            shown = [each for each in loud if pictures.shows(process, step, each)]
            content["views"].append(
                _view(pictures.diagram_of_step(process, step, loud), [findings.index(each) for each in shown])
            )
    content["first"] = wanted[0].index if wanted[0] else 0
    content["steps"] = [(step.index, step.nodes, step.saved_bytes, views.get(_key(step), -1)) for step in process.steps]
    content["chart"] = _chart(process)
    return content


def _key(step: Step | None) -> object:
    return step and (step.stack, step.structure, step.nodes, step.saved_bytes)


def _finding(finding: Finding) -> Json:
    location = finding.location
    source = {"source": [printable(line) for line in location.source], "columns": location.columns} if location else {}
    return finding_data(finding) | source


def _chart(process: Process) -> list[Json]:
    """The largest value of each stretch of steps, so that no peak is lost."""
    stride = len(process.steps) // MOST_POINTS + 1
    groups = [process.steps[start : start + stride] for start in range(0, len(process.steps), stride)]
    lines = []
    for title, field in (("Nodes", "nodes"), ("Saved tensors", "saved_bytes"), ("Finished graphs alive", "alive")):
        values = [max(getattr(step, field) for step in group) for group in groups]
        if values and (field != "alive" or max(values) > 2):
            top = words.size(max(values)) if field == "saved_bytes" else f"{max(values):,}"
            lines.append({"title": f"{title}, up to {top}", "values": values})
    return lines


def _view(diagram: Diagram, findings: list[int]) -> Json:
    if len(diagram.items) > folding.UNFOLDED:
        diagram = folding.fold_repeats(diagram)
    if len(diagram.items) > MOST_ITEMS or not any(item.module for item in diagram.items):
        diagram = folding.fold(diagram)
    items, paths, notes = diagram.items, dot.box_paths(diagram.items), dot.notes_by_item(diagram)
    depth, largest = folding.comfortable_depth(diagram), max((item.size for item in items), default=0)
    boxes = {}
    for found in paths:
        for outer, path in zip(["", *found], found):
            if path not in boxes:
                members = [item for item, around in zip(items, paths) if path in around]
                closed = folding.as_module(members, path)
                boxes[path] = {
                    "label": dot.box_label(path, outer),
                    "look": looks.item_look(closed, outer, max(largest, closed.size), []),
                    "open": len(prefixes(path)) < depth or bool(closed.marks),
                }
    diagram.title = diagram.title.partition(", ")[2] or diagram.title  # the view may stand for several steps
    return {
        "heading": looks.heading(diagram),
        "boxes": boxes,
        "items": [
            _item(item, around, largest, notes.get(index, [])) | {"findings": [findings[mark] for mark in item.marks]}
            for index, (item, around) in enumerate(zip(items, paths))
        ],
        "edges": dot.edge_looks(diagram),
    }


def _item(item: Item, boxes: list[str], largest: int, notes: list[Note]) -> Json:
    saved = [
        f"{each.slot}: {words.shape(each.shape)} {each.dtype}, {words.size(each.size)}"
        if each.storage >= 0
        else f"{each.slot}: hidden"
        for each in item.saved[:MOST_SAVED]
    ]
    source = item.location.source[0].strip() if item.location and item.location.source else ""
    return {
        "boxes": boxes,
        "look": looks.item_look(item, boxes[-1] if boxes else "", largest, notes),
        "name": printable(f"{item.module}: {item.title}" if item.module else item.title),
        "line": printable(f"{item.location}   {source}") if item.location else "",
        "saved": saved,
    }
