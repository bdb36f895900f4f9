"""The answer to `graphlens why`."""

import itertools

from rich.console import Console

from graphlens.analysis import words
from graphlens.analysis.graphs import op_name
from graphlens.analysis.paths import prefixes
from graphlens.analysis.process import LeafMask, Process
from graphlens.analysis.reach import Term, path_to, reach
from graphlens.analysis.training import Training
from graphlens.render.console import say
from graphlens.render.terminal import show_reach

LONGEST_PATH = 8
MOST_ROWS = 30
NESTED = "a backward pass inside this one"


def show_why(console: Console, process: Process, leaves: LeafMask) -> None:
    names, amount = process.describe(leaves)
    reaching = [step for step in process.steps if process.reached_by(step) & leaves]
    say(
        console,
        (names, "bold"),
        f" ({amount}) is reached by {len(reaching):,} of {words.counted(len(process.steps), 'step')}.",
    )
    say(console, _who_updates(process, leaves))
    console.print()
    found = reach(process, leaves)
    if len(found.rows) > 1:
        show_reach(console, found, MOST_ROWS)
    for term in found.terms:
        say(console, (term.name, "bold"), (f"  {term.location}, step {term.step}", "dim"))
        _show_term(console, process, term, leaves)


def _who_updates(process: Process, leaves: LeafMask) -> str:
    training = process.ask(Training)
    if holder := training.holder_of(leaves):
        steps = words.counted(len(holder.updates), "time")
        return f"{holder.record.kind}, built at {process.places.of(holder.record.stack)}, holds it and stepped {steps}."
    return "It is updated by hand." if training.learning & leaves else "No optimizer holds it."


def _show_term(console: Console, process: Process, term: Term, leaves: LeafMask) -> None:
    if reached := term.reached & leaves:
        say(
            console,
            (f"reaches {process.describe(reached)[0]}", "green"),
            f", by way of {_path(process, term, reached) or NESTED}",
            indent=2,
            hang=2,
        )
    for location, stopped in term.stopped.items():
        if stopped & leaves:
            say(
                console,
                (f"stopped before {process.describe(stopped & leaves)[0]}", "yellow"),
                f", at {location}",
                indent=2,
            )
            if location and location.source:
                say(console, (location.source[0].strip(), "dim"), indent=6)
    if not reached and not any(stopped & leaves for stopped in term.stopped.values()):
        say(console, ("not involved: it is frozen, or this term was not computed from it", "dim"), indent=2)


def _path(process: Process, term: Term, leaves: LeafMask) -> str:
    path = path_to(process, term, leaves)
    modules = [process.modules[process.calls[op.call].module].name if op.call in process.calls else "" for op in path]
    for depth in (9, 4, 3, 2, 1):
        labels = [prefixes(module)[:depth][-1] or op_name(op.name) for module, op in zip(modules, path)]
        stops = [label for label, _ in itertools.groupby(labels)]
        if len(stops) <= LONGEST_PATH:
            return " -> ".join(stops)
    return " -> ".join([*stops[:4], f"({len(stops) - 7} more)", *stops[-3:]])
