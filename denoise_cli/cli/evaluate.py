"""denoise evaluate"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from .console import FAILED, REQUIREMENT_MISSED, progress, say, say_unwritten
from .options import Jobs, Overwrite

NAME = "evaluate"
EXAMPLES = """
  denoise evaluate talk.wav                                     what needs no reference
  denoise evaluate a/ b/ --ref clean/ --noisy noisy/ --html report.html
  denoise evaluate out/ --ref clean/ --require 'si_sdr>=10'     exits 3 if the mean is lower
  denoise evaluate calls/ --require-each 'dnsmos>=2.5'          exits 3, and names each file under it"""


def run(
    recordings: Annotated[list[Path], typer.Argument(help="Files, or a folder for each system.", readable=False)],
    ref: Annotated[Path | None, typer.Option(help="The clean file, or a folder of them.")] = None,
    noisy: Annotated[
        Path | None, typer.Option(help="The same before denoising: adds SEG, SIR, SAR and the change.")
    ] = None,
    metrics: Annotated[
        str, typer.Option(metavar="LIST", help="Such as si_sdr,stoi,pesq_wb.  [default: all that apply]")
    ] = "",
    jobs: Jobs = None,
    require: Annotated[list[str] | None, typer.Option(metavar="BOUND", help="On a mean, such as 'stoi>=0.9'.")] = None,
    require_each: Annotated[
        list[str] | None, typer.Option(metavar="BOUND", help="On every file, such as 'dnsmos>=2.5'.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")] = False,
    csv: Annotated[Path | None, typer.Option(help="Write each file's scores here.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write a report here, with charts and players.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Score recordings, compare systems, and fail a job when quality drops."""
    from ..evaluation import tables
    from ..evaluation.metrics import choose
    from ..evaluation.requirements import Requirement
    from ..evaluation.systems import pair_up, score_all
    from ..paths.clashes import check_outputs
    from ..paths.safe_write import whole_file
    from .scores import print_scores, say_problems

    requirements = [Requirement.parse(text, each=True) for text in require_each or []]
    requirements += [Requirement.parse(text, each=False) for text in require or []]
    asked = [name.strip() for name in metrics.split(",") if name.strip()]
    names = choose(asked, [each.metric for each in requirements], bool(ref), bool(noisy))
    systems, read = pair_up(recordings, ref, noisy, names)
    check_outputs([(csv, "--csv"), (html, "--html")], read, overwrite)
    with progress() as show:
        score_all(systems, names, jobs, lambda done, total: show("scoring", done, total))

    failed = say_problems(systems, asked)
    if csv:
        with whole_file(csv, overwrite, read) as file:
            file.write(tables.as_csv(systems, names, requirements).encode())
    if html:
        from ..evaluation.report import as_html

        with whole_file(html, overwrite, read) as file:
            file.write(as_html(systems, names, requirements).encode())
    missed = [why for system in systems for each in requirements for why in each.failures(system)]
    try:
        if as_json:
            print(tables.as_json(systems, names, requirements))
        else:
            print_scores(systems, names, requirements)
        sys.stdout.flush()
    except OSError as error:  # a reader that leaves early must not hide which requirement failed
        failed = True
        say_unwritten(error)
    for why in missed:
        say(f"failed: {why}")
    if missed or failed:
        raise typer.Exit(REQUIREMENT_MISSED if missed else FAILED)
