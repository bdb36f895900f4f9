"""Arguments and options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Level(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class TextOrJson(StrEnum):
    TEXT = "text"
    JSON = "json"


RunFolder = Annotated[
    Path | None, typer.Argument(metavar="[RUN]", help="A run's folder. Default: the latest under .graphlens/.")
]
FailOn = Annotated[Level | None, typer.Option(help="Exit with 1 if there is a finding of this severity, or worse.")]
Select = Annotated[list[str] | None, typer.Option(metavar="RULES", help="Check only these rules, separated by commas.")]
Ignore = Annotated[list[str] | None, typer.Option(metavar="RULES", help="Leave out these rules, separated by commas.")]
Notes = Annotated[bool, typer.Option("--notes", help="List notes too, instead of only counting them.")]
Rank = Annotated[int | None, typer.Option(metavar="N", help="The process to look at, in a distributed run.")]
StepIndex = Annotated[int | None, typer.Option("--step", metavar="N", help="The step to look at, counted from 1.")]
Format = Annotated[TextOrJson, typer.Option("--format")]
