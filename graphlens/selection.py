"""Which rules are to be checked. Unless one is named, this does not load them."""

from dataclasses import dataclass, field

from graphlens.config import load_config
lazy from graphlens.rules import rule_named


@dataclass
class Selection:
    select: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    per_file_ignores: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for names in (self.select, self.ignore, *self.per_file_ignores.values()):
            for name in names:
                rule_named(name)


def selection_of(select: list[str] | None = None, ignore: list[str] | None = None) -> Selection:
    """`select` replaces the project's choice, and `ignore` adds to it."""
    config = load_config()
    selected, ignored = (
        [name.strip() for each in given or () for name in each.split(",") if name.strip()] for given in (select, ignore)
    )
    kept_ignored = [name for name in config.ignore if name not in selected]
    return Selection(selected or config.select, kept_ignored + ignored, config.per_file_ignores)
