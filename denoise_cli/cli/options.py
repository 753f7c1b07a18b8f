"""Options that several commands share, and the way that the help lists them."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand


class Preset(StrEnum):
    tuned = "tuned"
    paper = "paper"


class Music(StrEnum):
    auto = "auto"
    keep = "keep"
    remove = "remove"


class GroupedCommand(TyperCommand):
    """Shows the examples first, and the flags under their `rich_help_panel` headings.

    Typer would need rich for that, which is slow to load.
    """

    def format_help(self, ctx: Any, formatter: Any) -> None:
        for part in self.format_usage, self.format_help_text, self.format_epilog, self.format_options:
            part(ctx, formatter)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                heading = getattr(parameter, "rich_help_panel", None) or f"{parameter.param_type_name.title()}s"
                name = record[0].partition(" <")[0] if parameter.param_type_name == "argument" else record[0]
                groups.setdefault(heading, []).append((name, record[1]))
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)


JOBS_HELP = "Cores to use.  [default: all]"
OVERWRITE_HELP = "Replace outputs that exist. Never an input, or a file in an input folder."
Jobs = Annotated[int | None, typer.Option("-j", "--jobs", min=1, metavar="N", help=JOBS_HELP)]
Overwrite = Annotated[bool, typer.Option("--overwrite", help=OVERWRITE_HELP)]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same result.")]
AtomPlot = Annotated[
    Path | None, typer.Option("--plot", metavar="FILE", help="Draw the atoms: a .png, .svg or .pdf file.")
]
