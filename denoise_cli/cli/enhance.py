"""denoise enhance"""

import math
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import DenoiseError, UsageError
from ..limits import NOISE_SAMPLE_SECONDS, check_layout
from ..methods import DEFAULT, METHODS
from .console import FAILED, abandon_output, hush, progress, say
from .options import Jobs, Overwrite, Preset
from .summary import report

if TYPE_CHECKING:
    from ..audio.formats import Encoding
    from ..stream.options import Options as EngineOptions

NAME = "enhance"
EXAMPLES = """
  denoise enhance noisy.wav                          writes noisy.enhanced.wav
  denoise enhance calls/ -o clean/ --skip-existing   a tree, resumably
  denoise enhance talk.flac --noise-range 0:3        its first 3 s are noise alone
  ffmpeg -i talk.mp4 -f wav - | denoise enhance - | sox -t wav - talk.flac"""

_option = typer.Option


def run(
    inputs: Annotated[
        list[Path] | None, typer.Argument(help="Files, folders, or - for standard input.", readable=False)
    ] = None,
    output: Annotated[
        str | None,
        _option("-o", "--output", metavar="PATH", help="A file, a folder or -.  [default: NAME.enhanced.EXT]"),
    ] = None,
    method: Annotated[
        str | None,
        _option(
            "-m",
            "--method",
            metavar="METHOD",
            help=f"{', '.join(METHODS)}.  [default: {DEFAULT}]",
            autocompletion=lambda: list(METHODS),
        ),
    ] = None,
    jobs: Jobs = None,
    max_reduction: Annotated[
        float | None, _option(min=0, metavar="DB", help="Turn nothing down by more than this; 0 returns the input.")
    ] = None,
    noise: Annotated[Path | None, _option(help="A recording of the noise alone, to learn it from.")] = None,
    noise_range: Annotated[
        str | None, _option(metavar="START:END", help="Seconds of each input that hold noise alone.")
    ] = None,
    dictionaries: Annotated[
        list[Path] | None, _option("--dict", help="From train-dict; replaces the shipped one of its role.")
    ] = None,
    preset: Annotated[Preset, _option(help="paper: the method as published, repaired.")] = Preset.tuned,
    changes: Annotated[
        list[str] | None, _option("--set", metavar="KEY=VALUE", help="Change a setting; denoise info lists them.")
    ] = None,
    dereverb: Annotated[bool, _option("--dereverb", help="Remove the room's echo too.")] = False,
    link_channels: Annotated[
        bool | None,
        _option(
            "--link-channels/--no-link-channels",
            help="One filter for all channels, or one each.  [default: shared while they carry the same voice]",
        ),
    ] = None,
    live: Annotated[bool, _option("--live", help="In a pipe, do not wait for the first second of sound.")] = False,
    extension: Annotated[
        str | None, _option("--format", metavar="EXT", help="wav, flac, mp3, ogg, opus, aiff, w64, rf64, caf or au.")
    ] = None,
    subtype: Annotated[str | None, _option(metavar="NAME", help="Sample format: PCM_16, PCM_24, FLOAT...")] = None,
    bitrate: Annotated[int | None, _option(min=6, max=2048, metavar="KBPS", help="For MP3, Ogg and Opus.")] = None,
    raw: Annotated[
        str | None, _option(metavar="RATE:CHANNELS:SUBTYPE", help="The input has no header, as in 16000:1:PCM_16.")
    ] = None,
    residual: Annotated[str | None, _option(metavar="PATH", help="Also write what was removed.")] = None,
    plot: Annotated[str | None, _option(metavar="PATH", help="Also draw spectrograms before and after.")] = None,
    overwrite: Overwrite = False,
    skip_existing: Annotated[bool, _option("--skip-existing", help="Keep outputs that exist: resumes a run.")] = False,
    files_from: Annotated[
        Path | None, _option(metavar="LIST", help="More inputs, one a line; - reads them from standard input.")
    ] = None,
    dask: Annotated[str | None, _option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    as_json: Annotated[bool, _option("--json", help="Print a JSON object for each file.")] = False,
    quiet: Annotated[bool, _option("-q", "--quiet", help="Say only warnings and errors.")] = False,
) -> None:
    """Remove noise from recordings of speech."""
    from ..audio.formats import checked_extension, checked_subtype
    from ..audio.reader import STANDARD_STREAM
    from ..batch.file_list import read_list
    from ..batch.job import Options
    from ..batch.plan import Places, plan
    from ..batch.run import run_here, run_on_dask
    from ..stream.options import Options as EngineOptions

    given = [*(inputs or []), *(read_list(files_from) if files_from else [])]
    piped_in = STANDARD_STREAM in given
    piped_out = "-" in (output, residual) or (piped_in and not output)
    for wrong, message in (
        (not given, "name at least one file or folder, or - for standard input"),
        ("" in (output, residual, plot), "an output path is empty"),
        (overwrite and skip_existing, "--overwrite and --skip-existing exclude each other"),
        (noise and noise_range, "--noise and --noise-range exclude each other"),
        (piped_in and (len(given) > 1 or files_from), "- cannot be mixed with other inputs"),
        (piped_in and noise_range, "--noise-range needs a file, not a pipe; use --noise"),
        (piped_out and as_json, "--json and the audio cannot share standard output; name a file with -o"),
        (piped_out and sys.stdout.isatty(), "standard output is a terminal; redirect it, or name a file with -o"),
        (dask and (piped_in or piped_out), "--dask needs files, not a pipe"),
    ):
        if wrong:
            raise UsageError(message)
    if quiet:
        hush()

    engine = EngineOptions(
        method=method,
        preset=preset.value,
        settings=_settings(changes or []),
        dictionaries=dictionaries or [],
        max_reduction=max_reduction,
        dereverb=dereverb,
        link_channels=link_channels,
        live=live,
    )
    if noise or noise_range:
        engine.check_teachable()
    options = Options(
        _prepared(engine, noise),
        noise_range=_span(noise_range) if noise_range else None,
        raw=_raw_encoding(raw) if raw else None,
        subtype=subtype and checked_subtype(subtype),
        kbps=bitrate,
        overwrite=overwrite,
        skip_existing=skip_existing,
    )
    places = Places(output, residual, plot, extension and checked_extension(extension), bool(raw))
    also_read = [path for path in (noise, files_from, *(dictionaries or [])) if path]
    work = plan(given, places, len(given) == 1 and not files_from, also_read)

    with progress(shown=not (quiet or piped_in)) as bar:

        def show(done: float, total: float) -> None:
            bar("denoising", done, total)

        results = run_on_dask(work, options, dask, show) if dask else run_here(work, options, jobs, show)
        try:
            with closing(results):
                failed = report(results, as_json, summary=not (quiet or piped_out)) > 0
        except BrokenPipeError:  # a stream's reader may leave when it likes; a batch cut short is no success
            failed = not piped_out
            abandon_output()
    if failed:
        raise typer.Exit(FAILED)


def _settings(changes: list[str]) -> dict[str, str]:
    if wrong := [change for change in changes if "=" not in change]:
        raise UsageError(f"--set takes KEY=VALUE, not {wrong[0]!r}")
    return {key.strip(): value for key, _, value in (change.partition("=") for change in changes)}


def _span(text: str) -> tuple[float, float]:
    try:
        start, end = (float(part or default) for part, default in zip(text.split(":"), (0, math.inf), strict=True))
    except ValueError:
        start = end = math.nan
    if not 0 <= start < end:
        raise UsageError(f"--noise-range takes START:END in seconds, as in 0:2.5, not {text!r}")
    return start, end


def _raw_encoding(text: str) -> "Encoding":
    from ..audio.formats import Encoding
    from ..audio.pcm import WIDTHS

    rate, channels, subtype = [*text.upper().split(":", 2), "", ""][:3]
    if not (rate.isdecimal() and channels.isdecimal() and subtype in WIDTHS):
        raise UsageError(f"--raw takes RATE:CHANNELS:SUBTYPE, not {text!r}; the subtypes are {', '.join(WIDTHS)}")
    try:
        check_layout(int(rate), int(channels))
    except DenoiseError as error:
        raise UsageError(f"--raw: {error}") from None
    return Encoding(int(rate), int(channels), "RAW", subtype)


def _prepared(engine: "EngineOptions", noise: Path | None) -> "EngineOptions":
    """The options with the noise sample read, and all of them tried once, before any work."""
    from ..audio.reader import open_audio
    from ..stream.enhancer import Chain

    Chain(16000, 1, engine)
    if noise:
        with open_audio(noise) as source:
            sample = source.excerpt(0, NOISE_SAMPLE_SECONDS * source.rate)
            engine = replace(engine, noise=sample, noise_rate=source.rate)
            Chain(16000, 1, engine)
        for warning in source.warnings:
            say(f"warning: {noise}: {warning}")
    return engine
