"""How each item and edge of a diagram looks, as Graphviz attributes. Nothing rests on colour alone."""

import html
import textwrap
from collections.abc import Iterable

from graphlens.analysis import words
from graphlens.analysis.diagram import Diagram, Edge, Item, Link, Note, Role
from graphlens.render.safe import printable

Attributes = dict[str, str]

INK, MUTED, RED, AMBER, GREEN, PURPLE = "#1f2933", "#616e7c", "#c62828", "#a15c00", "#1b7a3d", "#6a3fb5"
FONT = "Helvetica"
BLUES = ("#ffffff", "#e8f1fb", "#cfe3f7", "#b0d0f0", "#8cbbe8")
TIMES = "\N{MULTIPLICATION SIGN}"
LONGEST_NAME = 44

GRAPH: Attributes = {
    "fontname": FONT,
    "labelloc": "t",
    "labeljust": "l",
    "ranksep": "0.24",
    "nodesep": "0.25",
    "pad": "0.25",
    "bgcolor": "white",
    "tooltip": " ",
}
NODE: Attributes = {
    "shape": "box",
    "style": "rounded,filled",
    "fontname": FONT,
    "fontsize": "11",
    "fontcolor": INK,
    "color": "#7b8794",
    "margin": "0.12,0.05",
    "height": "0.3",
}
EDGE: Attributes = {"color": "#52606d", "arrowsize": "0.6", "fontname": FONT, "fontsize": "10", "tooltip": " "}
CLUSTER: Attributes = {
    "fontname": FONT,
    "style": "rounded",
    "color": "#b8c2cc",
    "fontsize": "10",
    "fontcolor": MUTED,
    "labeljust": "l",
    "margin": "7",
}

ROLES: dict[Role, tuple[Attributes, str]] = {
    Role.LIVE: ({}, ""),
    Role.DETACHED: (
        {"style": "rounded,filled,dashed", "fillcolor": "#eeeeee", "fontcolor": MUTED},
        "dashed grey: backward never gets here",
    ),
    Role.SKIPPED: (
        {"style": "rounded,filled,dotted", "fillcolor": "white", "fontcolor": MUTED},
        "dotted: in the graph, but this pass does not run it",
    ),
    Role.HISTORY: (
        {"shape": "box3d", "style": "filled", "fillcolor": "#ffe2a8", "color": AMBER, "margin": "0.18,0.12"},
        "amber block: earlier steps",
    ),
    Role.ADDED: ({"fillcolor": "#d8f3dc", "color": GREEN, "penwidth": "2"}, "+ added"),
    Role.REMOVED: ({"style": "rounded,filled,dashed", "fillcolor": "#fde0e0", "color": RED}, "- removed"),
}
LINKS: dict[Link, tuple[Attributes, str]] = {
    Link.FLOWS: ({}, ""),
    Link.VALUE: ({"color": "#9aa5b1", "style": "dashed", "arrowhead": "empty"}, ""),
    Link.STOP: (
        {"color": MUTED, "fontcolor": MUTED, "style": "dashed", "arrowhead": "teenormal"},
        "barred arrow: gradient stops",
    ),
    Link.CUT: (
        {"color": RED, "fontcolor": RED, "style": "dashed", "penwidth": "2.5", "arrowhead": "teenormal"},
        "barred arrow: gradient stops",
    ),
    Link.REPEATS: (
        {"color": "#9aa5b1", "style": "dotted", "constraint": "false"},
        "dotted arrow: into the next repeat",
    ),
    Link.HOLDS: ({"color": AMBER, "fontcolor": AMBER, "penwidth": "2"}, ""),
    Link.ADDED: ({"color": GREEN, "penwidth": "2"}, ""),
    Link.REMOVED: ({"color": RED, "style": "dashed"}, ""),
}


def escaped(text: str) -> str:
    """Graphviz gives backslashes a meaning even in its HTML-like labels."""
    return html.escape(printable(text)).replace("\\", "\\\\").replace("]", "&#93;")


def clipped(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else f"{name[:16]}...{name[19 - LONGEST_NAME :]}"


def font(text: str, size: int, colour: str | None = None, bold: bool = False) -> str:
    inner = f"<b>{escaped(text)}</b>" if bold else escaped(text)
    colouring = f' color="{colour}"' if colour else ""
    return f'<font point-size="{size}"{colouring}>{inner}</font>' if text.strip() else ""


def lines(parts: Iterable[str], align: str = "center") -> str:
    return "<" + ("".join(f'{part}<br align="{align}"/>' for part in parts if part) or " ") + ">"


def relative(name: str, box: str) -> str:
    return name.removeprefix(f"{box}.") if name != box else ""


def item_look(item: Item, box: str, largest: int, notes: list[Note]) -> Attributes:
    """`box` is the module whose box the item is drawn in. `notes` are those to spell out on it."""
    sign = {Role.ADDED: "+ ", Role.REMOVED: "- "}.get(item.role, "")
    name = relative(item.module, box)
    title = sign + (f"{clipped(name)}: {item.title}" if name and item.title else clipped(name or item.title))
    title += f" {TIMES}{item.times:,}" * (item.times > 1)
    facts = [item.detail, words.shape(item.shape), words.size(item.size) * bool(item.size), "in place" * item.in_place]
    parts = [font(title, 11, bold=True), _parameters(item), font(", ".join(filter(None, facts)), 9)]
    for note in notes:
        parts += [font(line, 11, RED if note.is_error else AMBER, bold=True) for line in _wrapped(note.label, 40)]
    shade = BLUES[max(1, round((len(BLUES) - 1) * item.size / largest)) if item.size else 0]
    look = {"label": lines(parts), "tooltip": _tooltip(item), "fillcolor": shade, **ROLES[item.role][0]}
    if item.is_module:
        look |= {"shape": "folder", "style": look.get("style", "filled").replace("rounded,", ""), "margin": "0.14,0.08"}
    if item.in_place:
        look |= {
            "color": PURPLE,
            "shape": "box",
            "style": look.get("style", "filled").replace("rounded,", "") + ",diagonals",
        }
    if item.is_root:
        look["peripheries"] = "2"
    if notes and item.role is Role.LIVE:
        look["fillcolor"] = "white"  # or the note would be hard to read
    if item.marks:
        look |= {"color": RED if not notes or any(note.is_error for note in notes) else AMBER, "penwidth": "2.5"}
    return look


def _wrapped(text: str, width: int) -> list[str]:
    return [line for paragraph in text.split("\n") for line in textwrap.wrap(paragraph, width)]


def _tooltip(item: Item) -> str:
    location = item.location
    text = (
        f"{location}  {location.source[0].strip() if location.source else ''}"
        if location
        else item.module or item.title
    )
    return escaped(text).replace("\\", "\\\\") or " "


def _parameters(item: Item) -> str:
    """They are named on each op that uses them: edges from one shared node would be long, and slow to lay out."""
    names = [relative(name, item.module) for name in item.parameters]
    return font(clipped(f"with {words.listed(names).replace(' and ', ', ')}"), 9, MUTED) if names else ""


def edge_look(edge: Edge) -> Attributes:
    label = {"label": lines([font(f"  {edge.label}", 11 if edge.link is Link.CUT else 9, bold=edge.link is Link.CUT)])}
    return LINKS[edge.link][0] | (label if edge.label else {})


def heading(diagram: Diagram) -> str:
    """The title, the findings and a legend of the looks that the picture has."""
    items = diagram.items
    legend = ["arrows: data, flowing down"] * bool(diagram.edges) + ["deeper blue: more bytes saved"] * any(
        item.size for item in items
    )
    legend += ["double border: where backward starts"] * any(item.is_root for item in items)
    legend += ["with: the parameters that an op uses"] * any(item.parameters for item in items)
    legend += ["folder: a folded module"] * any(item.is_module for item in items) + ["cut corners: in place"] * any(
        item.in_place for item in items
    )
    legend += [ROLES[item.role][1] for item in items] + [LINKS[edge.link][1] for edge in diagram.edges.values()]
    parts = [font(diagram.title, 14, INK, bold=True)]
    for note in diagram.notes:
        parts += [font(line, 11, RED if note.is_error else AMBER) for line in textwrap.wrap(note.heading, 80)]
    parts += [font(line, 10, MUTED) for line in textwrap.wrap(diagram.remark, 90)]
    entries = list(filter(None, dict.fromkeys(legend)))
    parts += [font("   |   ".join(entries[start : start + 2]), 9, MUTED) for start in range(0, len(entries), 2)]
    rows = "".join(f'<tr><td align="left">{part}</td></tr>' for part in parts if part)
    return f'<<table border="0" cellspacing="0" cellpadding="1">{rows}<tr><td height="8"></td></tr></table>>'
