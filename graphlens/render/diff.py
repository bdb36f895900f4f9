"""The answer to `graphlens diff`."""

from rich.console import Console

from graphlens.analysis import words
from graphlens.analysis.comparison import Comparison, Subject
from graphlens.analysis.paths import families, spanning
from graphlens.analysis.process import mask_of
from graphlens.render.console import say, table
from graphlens.render.diagnostics import show_finding
from graphlens.rules.finding import Finding

MOST_ROWS = 12


def show_diff(
    console: Console, after: Subject, comparison: Comparison, new: list[Finding], fixed: list[Finding]
) -> None:
    for finding in new:
        say(console, ("New:", "bold"))
        show_finding(console, finding)
    for finding in fixed:
        say(
            console,
            (f"Fixed: [{finding.rule}]", "bold green"),
            f" {finding.message}",
            (f"  {finding.location or ''}", "dim"),
            hang=2,
        )
    if fixed:
        console.print()
    if comparison.unrelated:
        say(console, "These models have too little in common to be compared op by op.")
    else:
        _show_gradients(console, after, comparison)
        _show_changes(console, comparison)
    say(console, (_totals(comparison, bool(new or fixed)), "bold"))


def _show_gradients(console: Console, after: Subject, comparison: Comparison) -> None:
    for heading, names, style in (("Gained", comparison.gained, "green"), ("Lost", comparison.lost, "red")):
        if wanted := set(names):
            covering, amount = after.process.describe(
                mask_of(leaf.id for leaf in after.process.leaves.values() if leaf.name in wanted)
            )
            say(console, (f"{heading} gradient: ", f"bold {style}"), f"{covering} ({amount})", hang=2)
    if comparison.gained or comparison.lost:
        console.print()


def _show_changes(console: Console, comparison: Comparison) -> None:
    changes = sorted(comparison.changes, key=lambda change: -change.nodes)
    rows: list[list[object]] = [
        [
            ("+ added", "green") if change.added else ("- removed", "red"),
            change.nodes,
            change.description,
            change.location,
        ]
        for change in changes[:MOST_ROWS]
    ]
    if rows:
        more: list[list[object]] = [["", "", f"and {len(changes) - MOST_ROWS:,} more"]] * (len(changes) > MOST_ROWS)
        table(console, ["Change", "nodes", "ops", "at"], rows + more, numeric=(1,))
    changed = {name: sizes for name, sizes in comparison.by_module.items() if sizes[0] != sizes[1]}
    summed = {
        spanning(family): [sum(changed[name][side] for name in family) for side in (0, 1)]
        for family in families(changed)
    }
    sizes = sorted(summed.items(), key=lambda row: -abs(row[1][1] - row[1][0]))
    rows = [
        [name, words.size(old), words.size(new), _signed(new - old)]
        for name, (old, new) in sizes[:MOST_ROWS]
        if old != new
    ]
    if rows:
        table(console, ["Saved by", "before", "after", "change"], rows, numeric=(1, 2, 3))


def _signed(change: int) -> str:
    return "+" * (change > 0) + words.size(change)


def _totals(comparison: Comparison, findings_differ: bool) -> str:
    (old_nodes, new_nodes), (old_size, new_size) = comparison.nodes, comparison.saved_bytes
    if not (comparison.added or comparison.removed or comparison.rewired or old_size != new_size):
        same = "The graphs are the same" if findings_differ or comparison.gained or comparison.lost else "No change"
        return f"{same}: {words.counted(new_nodes, 'node')}, {words.size(new_size)} saved."
    rewired = f", {comparison.rewired:,} with other inputs" * bool(comparison.rewired)
    nodes = f"Nodes {old_nodes:,} -> {new_nodes:,} (+{comparison.added:,}, -{comparison.removed:,}{rewired})"
    return f"{nodes}. Saved tensors {words.size(old_size)} -> {words.size(new_size)} ({_signed(new_size - old_size)})."
