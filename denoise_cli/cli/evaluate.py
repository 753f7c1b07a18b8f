"""denoise evaluate"""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..text import printable
from .console import FAILED, REQUIREMENT_MISSED, progress, say
from .options import Jobs, Overwrite

if TYPE_CHECKING:
    from ..evaluation.systems import System

NAME = "evaluate"
EXAMPLES = """
  denoise evaluate talk.wav                                     noise floor, level and clipping
  denoise evaluate a/ b/ --ref clean/ --noisy noisy/ --html report.html
  denoise evaluate out/ --ref clean/ --require 'si_sdr>=10'     exits 3 if the mean is lower"""

_NOTES_SHOWN = 10


def run(
    tests: Annotated[list[Path], typer.Argument(help="Each folder is a system; loose files are one.", readable=False)],
    ref: Annotated[Path | None, typer.Option(help="The clean file, or a folder of them.")] = None,
    noisy: Annotated[
        Path | None, typer.Option(help="The same before denoising: adds SEG, SIR, SAR and the change.")
    ] = None,
    metrics: Annotated[
        str, typer.Option(metavar="LIST", help="Such as si_sdr,stoi,pesq_wb.  [default: all that apply]")
    ] = "",
    jobs: Jobs = None,
    require: Annotated[list[str] | None, typer.Option(metavar="BOUND", help="On a mean, such as 'stoi>=0.9'.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")] = False,
    csv: Annotated[Path | None, typer.Option(help="Write each file's scores here.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write a report here, with charts and players.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Score recordings, compare systems, and fail a job when quality drops."""
    from ..audio.safe_write import check_targets, whole_file
    from ..evaluation import tables
    from ..evaluation.metrics import choose
    from ..evaluation.systems import Requirement, pair_up, score_all

    requirements = [Requirement.parse(text) for text in require or []]
    asked = [name.strip() for name in metrics.split(",") if name.strip()]
    names = choose(asked, [each.metric for each in requirements], bool(ref), bool(noisy))
    systems = pair_up(tests, ref, noisy, names)
    read = {path for system in systems for each in system.scores for path in vars(each.trio).values() if path}
    check_targets([csv, html], read, overwrite)
    with progress() as show:
        score_all(systems, names, jobs, lambda done, total: show("scoring", done, total))

    failed = _say_problems(systems)
    if csv:
        with whole_file(csv, overwrite, read) as file:
            file.write(tables.as_csv(systems, names).encode())
    if html:
        from ..evaluation.report import as_html

        with whole_file(html, overwrite, read) as file:
            file.write(as_html(systems, names).encode())
    missed = [why for system in systems for each in requirements if (why := each.failure(system))]
    try:
        if as_json:
            print(tables.as_json(systems, names), flush=True)
        else:
            _print_table(systems, names)
    finally:  # a reader that leaves early must not turn a failure into a pass
        for why in missed:
            say(f"failed: {why}")
        if missed or failed:
            raise typer.Exit(REQUIREMENT_MISSED if missed else FAILED)


def _say_problems(systems: "list[System]") -> bool:
    """Name what was aligned, unpaired or unscorable; return whether an input failed."""
    from ..evaluation.tables import reasons

    errors = [each.error for system in systems for each in system.scores if each.error]
    errors += [f"{system.name}: no audio files in this folder" for system in systems if not system.scores]
    for system in systems:
        notes = [f"note: {each.trio.test}: {note}" for each in system.scores for note in each.notes]
        unused = [
            f"note: {path}: {system.name} has no recording for this reference" for path in system.unused_references
        ]
        for lines in notes, unused:
            for line in lines[:_NOTES_SHOWN]:
                say(line)
            if len(lines) > _NOTES_SHOWN:
                say(f"note: and {len(lines) - _NOTES_SHOWN} more like these; --json lists them all")
        gaps = Counter(reasons(each) for each in system.scores if each.missing and not each.error)
        for reason, count in gaps.items():
            first = next(each.trio.test for each in system.scores if reasons(each) == reason)
            say(f"note: {first}{f' and {count - 1} more' if count > 1 else ''}: no {reason}")
    for error in dict.fromkeys(errors):
        say(f"error: {error}")
    return bool(errors)


def _print_table(systems: "list[System]", names: list[str]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from ..evaluation.metrics import METRICS
    from ..evaluation.tables import cell, legend

    table = Table("metric", box=box.SIMPLE_HEAD, caption=legend(systems), caption_justify="left", pad_edge=False)
    for system in systems:
        count = len(system.scores)
        table.add_column(
            Text(f"{printable(system.name)}\n{count} file{'s' * (count != 1)}"), justify="right", overflow="fold"
        )
    for name in names:
        table.add_row(METRICS[name].label, *(cell(system, name) for system in systems))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)
