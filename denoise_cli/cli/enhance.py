"""denoise enhance"""

import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ..errors import UsageError
from ..limits import MAX_KBPS, MIN_KBPS
from ..methods import DEFAULT, METHODS
from ..spans import span_from_text
from .console import FAILED, abandon_output, hush, progress
from .options import JOBS_HELP, OVERWRITE_HELP, Music, Preset
from .summary import report

NAME = "enhance"
EXAMPLES = """
  denoise enhance noisy.wav                          writes noisy.enhanced.wav
  denoise enhance talk.mp4                           writes talk.enhanced.mp4
  denoise enhance show.wav --preview 60:80           20 s to compare by ear
  denoise enhance show.wav --loudness -16 -o ep.mp3  a finished podcast
  denoise enhance host.wav guest.wav --multitrack --level -o ep.mp3
  denoise enhance calls/ -o clean/ --skip-existing   a tree, resumably
  denoise enhance clips/ --rate 16000 --mono --json  for a recogniser
  ffmpeg -i talk.mp4 -f wav - | denoise enhance - | sox -t wav - talk.flac
  arecord -f S16_LE -r 48000 | denoise enhance - --live | aplay"""

# The help lists the flags under these headings.
_files = partial(typer.Option, rich_help_panel="Where the results go")
_amount = partial(typer.Option, rich_help_panel="What to remove")
_checking = partial(typer.Option, rich_help_panel="Checking the result")
_finishing = partial(typer.Option, rich_help_panel="Finishing")
_formats = partial(typer.Option, rich_help_panel="Formats and pipes")
_methods = partial(typer.Option, rich_help_panel="Methods")
_batches = partial(typer.Option, rich_help_panel="Many files")
_SPAN = "START:END"


def run(
    inputs: Annotated[
        list[Path] | None, typer.Argument(help="Files, folders, or - for standard input.", readable=False)
    ] = None,
    output: Annotated[
        str | None,
        _files("-o", "--output", metavar="PATH", help="A file, a folder or -.  [default: NAME.enhanced.EXT]"),
    ] = None,
    overwrite: Annotated[bool, _files("--overwrite", help=OVERWRITE_HELP)] = False,
    strength: Annotated[
        float | None,
        _amount(metavar="S", help="Try 0.7 to keep more of the sound, or 1.5 to remove more.  [default: 1]"),
    ] = None,
    max_reduction: Annotated[
        float | None,
        _amount(min=0, metavar="DB", help="Turn nothing down by more decibels than this.  [default: 60 with studio]"),
    ] = None,
    voices: Annotated[
        str, _amount(metavar="all|main", help="main keeps the nearest voice, and removes talkers behind it.")
    ] = "all",
    dereverb: Annotated[bool, _amount("--dereverb", help="Remove the room's echo too.")] = False,
    dereverb_amount: Annotated[
        float | None, _amount(min=0, max=1, metavar="0..1", help="Remove this share of the echo.")
    ] = None,
    music: Annotated[
        Music | None,
        _amount(help="auto: keep it where it plays alone. keep: under speech too.  [default with studio: auto]"),
    ] = None,
    multitrack: Annotated[
        bool,
        _amount("--multitrack", help="The inputs are one recording's microphones: remove their bleed. -o FILE mixes."),
    ] = False,
    declip: Annotated[bool, _amount("--declip", help="Rebuild the peaks of a recording that was clipped.")] = False,
    no_dehum: Annotated[bool, _amount("--no-dehum", help="Do not look for mains hum.")] = False,
    hum: Annotated[
        float | None, _amount(metavar="HZ", help="Look for hum at this pitch, in place of 50 or 60.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        _amount(metavar=_SPAN, help="Leave this span as it is: 65:85, 1:05-1:25 or -14:. Can be repeated."),
    ] = None,
    noise: Annotated[
        Path | None, _amount(metavar="FILE", help="A recording of the noise alone, to learn it from.")
    ] = None,
    noise_range: Annotated[
        str | None, _amount(metavar=_SPAN, help="Seconds of each input that hold noise alone.")
    ] = None,
    preview: Annotated[
        str | None,
        _checking(metavar=_SPAN, help="Write only this span: before, after and removed. -o X.html is a page."),
    ] = None,
    residual: Annotated[str | None, _checking(metavar="PATH", help="Also write what was removed.")] = None,
    plot: Annotated[str | None, _checking(metavar="PATH", help="Also draw spectrograms before and after.")] = None,
    as_json: Annotated[
        bool, _checking("--json", help="Print a JSON object for each file, with its estimated SNR.")
    ] = False,
    level: Annotated[bool, _finishing("--level", help="Bring every speaker and passage to one loudness.")] = False,
    loudness: Annotated[
        float | None, _finishing(metavar="LUFS", help="Set the loudness: -16 for a podcast, -23 for broadcast.")
    ] = None,
    true_peak: Annotated[
        float | None, _finishing(metavar="DBTP", help="Keep peaks under this.  [default with --loudness: -1]")
    ] = None,
    rate: Annotated[int | None, _finishing(metavar="HZ", help="Change the sample rate.")] = None,
    mono: Annotated[bool, _finishing("--mono", help="Mix the channels into one.")] = False,
    channel: Annotated[int | None, _finishing(metavar="N", help="Write only this channel, counted from 1.")] = None,
    extension: Annotated[
        str | None,
        _formats(
            "--format",
            metavar="EXT",
            help="wav, flac, mp3, ogg, opus, m4a, mp4, mov, mkv, webm, aiff, w64, rf64, caf or au.",
        ),
    ] = None,
    subtype: Annotated[str | None, _formats(metavar="NAME", help="Sample format: PCM_16, PCM_24, FLOAT...")] = None,
    bitrate: Annotated[
        int | None,
        _formats(min=MIN_KBPS, max=MAX_KBPS, metavar="KBPS", help="For MP3, AAC and other lossy output."),
    ] = None,
    tracks: Annotated[
        list[int] | None,
        _formats("--track", min=1, metavar="N", help="Denoise this audio track, and copy the others.  [default: all]"),
    ] = None,
    raw: Annotated[
        str | None, _formats(metavar="RATE:CHANNELS:SUBTYPE", help="The input has no header, as in 16000:1:PCM_16.")
    ] = None,
    live: Annotated[bool, _formats("--live", help="For a stream: trail it by 64 ms in place of 9.4 s.")] = False,
    method: Annotated[
        str | None,
        _methods(
            "-m",
            "--method",
            metavar="METHOD",
            help=f"{', '.join(METHODS)}.  [default: {DEFAULT}]",
            autocompletion=lambda: list(METHODS),
        ),
    ] = None,
    preset: Annotated[
        Preset, _methods(help="paper is the published form of nmf-online or mt-bcs, with its errors repaired.")
    ] = Preset.tuned,
    changes: Annotated[
        list[str] | None, _methods("--set", metavar="KEY=VALUE", help="Change a setting; see denoise info METHOD.")
    ] = None,
    dictionaries: Annotated[
        list[Path] | None,
        _methods("--dict", metavar="FILE", help="From train-dict; replaces the shipped one of its role."),
    ] = None,
    link_channels: Annotated[
        bool | None,
        _methods(
            "--link-channels/--no-link-channels",
            help="One filter for all channels, or one each.  [default: shared while they carry the same voice]",
        ),
    ] = None,
    skip_existing: Annotated[bool, _batches("--skip-existing", help="Keep outputs that exist: resumes a run.")] = False,
    skip_clean: Annotated[
        float | None, _batches(metavar="DB", help="Do not denoise a file whose estimated SNR is at least this; try 20.")
    ] = None,
    copy_others: Annotated[
        bool, _batches("--copy-others", help="Also copy a folder's other files, such as transcripts.")
    ] = False,
    files_from: Annotated[
        Path | None, _batches(metavar="LIST", help="More inputs, one a line; - reads them from standard input.")
    ] = None,
    jobs: Annotated[int | None, _batches("-j", "--jobs", min=1, metavar="N", help=JOBS_HELP)] = None,
    dask: Annotated[str | None, _batches(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    quiet: Annotated[bool, _batches("-q", "--quiet", help="Say only warnings and errors.")] = False,
) -> None:
    """Remove noise from recordings of speech."""
    from ..api.files import enhance_files

    given = inputs or []
    piped_in = Path("-") in given
    piped_out = "-" in (output, residual) or (piped_in and not output)
    if piped_out and as_json:
        raise UsageError("--json and the audio cannot share standard output; name a file with -o")
    if piped_out and sys.stdout.isatty():
        raise UsageError("standard output is a terminal; redirect it, or name a file with -o")
    if quiet:
        hush()

    with progress(shown=not (quiet or piped_in)) as bar:
        results = enhance_files(
            given[0] if len(given) == 1 else given,
            output,
            jobs,
            method=method,
            preset=preset.value,
            settings=_settings(changes or []),
            dictionaries=dictionaries or [],
            strength=strength,
            max_reduction=max_reduction,
            voices=voices,
            dereverb=dereverb,
            dereverb_amount=dereverb_amount,
            dehum=not no_dehum,
            music=music and music.value,
            hum=hum,
            declip=declip,
            noise=noise,
            noise_range=span_from_text("--noise-range", noise_range) if noise_range else None,
            link_channels=link_channels,
            live=live,
            keep=[span_from_text("--keep", span) for span in keep or []],
            preview=None if preview is None else span_from_text("--preview", preview),
            multitrack=multitrack,
            level=level,
            mono=mono,
            channel=channel,
            output_rate=rate,
            loudness=loudness,
            true_peak=true_peak,
            residual=residual,
            plot=plot,
            format=extension,
            subtype=subtype,
            bitrate=bitrate,
            tracks=tracks or [],
            raw=raw,
            overwrite=overwrite,
            skip_existing=skip_existing,
            skip_clean=skip_clean,
            estimate_snr=as_json,
            copy_others=copy_others,
            files_from=files_from,
            dask=dask,
            progress=partial(bar, "denoising"),
        )
        try:
            with closing(results):
                failed = report(results, as_json, summary=not (quiet or piped_out), passed_over=results.passed_over) > 0
        except BrokenPipeError:  # a stream's reader may leave when it likes; a batch cut short is no success
            failed = not piped_out
            abandon_output()
    if failed:
        raise typer.Exit(FAILED)


def _settings(changes: list[str]) -> dict[str, str]:
    if wrong := [change for change in changes if "=" not in change]:
        raise UsageError(f"--set takes KEY=VALUE, not {wrong[0]!r}")
    return {key.strip(): value for key, _, value in (change.partition("=") for change in changes)}
