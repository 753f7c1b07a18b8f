"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Preset(StrEnum):
    tuned = "tuned"
    paper = "paper"


Jobs = Annotated[int | None, typer.Option("-j", "--jobs", min=1, help="Cores to use.  [default: all]")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist. Never an input.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
AtomPlot = Annotated[Path | None, typer.Option("--plot", help="Draw the atoms: a .png, .svg or .pdf file.")]
