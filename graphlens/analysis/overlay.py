"""Two steps' graphs in one diagram."""

from graphlens.analysis import words
from graphlens.analysis.comparison import Comparison, Pairing
from graphlens.analysis.diagram import Diagram, Edge, Link, Role
from graphlens.analysis.sketch import Sketch


def overlay(comparison: Comparison) -> Diagram:
    """Of the pair of steps that changed most."""
    sizes = " to ".join(map(words.size, comparison.saved_bytes))
    title = f"{words.counted(comparison.added, 'node')} added, {comparison.removed:,} removed; saved tensors {sizes}"
    if not comparison.pairings:
        return Diagram(title)
    pairing = max(
        comparison.pairings,
        key=lambda each: len(each.before.graph.nodes) + len(each.after.graph.nodes) - 2 * len(each.pairs),
    )
    diagram = _combined(pairing)
    diagram.title = title
    return diagram


def _combined(pairing: Pairing) -> Diagram:
    old, new = (
        Sketch(side.process, step, branches=False) for side, step in zip((pairing.before, pairing.after), pairing.steps)
    )
    twins = {
        old.item_of_node[a]: new.item_of_node[b]
        for a, b in pairing.pairs.items()
        if a in old.item_of_node and b in new.item_of_node
    }
    kept = set(twins.values())
    for index, item in enumerate(new.diagram.items):
        item.role = item.role if index in kept else Role.ADDED

    # A removed item goes right after the last kept one before it, so that the order stays a forward one.
    order = [(float(index), item, ("new", index)) for index, item in enumerate(new.diagram.items)]
    anchor = -1
    for index, item in enumerate(old.diagram.items):
        anchor = twins.get(index, anchor)
        if index not in twins:
            item.role = Role.REMOVED
            order.append((anchor + 0.5, item, ("old", index)))
    order.sort(key=lambda entry: entry[0])
    position = {key: number for number, (_, _, key) in enumerate(order)}
    position |= {("old", index): position["new", twin] for index, twin in twins.items()}

    before = {(position["old", source], position["old", target]) for source, target in old.diagram.edges}
    after = {(position["new", source], position["new", target]) for source, target in new.diagram.edges}
    links = {
        key: Link.REMOVED if key not in after else Link.FLOWS if key in before else Link.ADDED
        for key in sorted(before | after)
    }
    return Diagram(
        "", [item for _, item, _ in order], {key: Edge(link) for key, link in links.items() if key[0] != key[1]}
    )
