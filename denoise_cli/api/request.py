"""From the keywords of `enhance_files` to a plan and the options of its jobs, checked before any work."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..audio.formats import Encoding, checked_extension, checked_subtype
from ..audio.pcm import WIDTHS
from ..audio.reader import STANDARD_STREAM, open_audio
from ..batch.file_list import read_list
from ..batch.microphones import plan_multitrack
from ..batch.names import Places
from ..batch.plan import Plan, plan
from ..errors import DenoiseError, UsageError
from ..jobs.job import PAGE
from ..jobs.noise import sample_of
from ..jobs.options import JobOptions
from ..limits import MAX_KBPS, MIN_KBPS, check_layout
from ..options import Options, check_range
from ..pipeline.order import build_pipeline, with_length
from ..spans import Span, counts_from_end, span_from_pair
from ..stages.base import Findings, Signal

PathName = str | os.PathLike[str]

_ANY_LENGTH = 1e9  # seconds; each file has its own


@dataclass(kw_only=True)
class Request:
    """The keywords that concern files.

    Attributes:
        overwrite: Replace outputs that exist, but never an input.
        skip_existing: Keep outputs that exist, which resumes a run.
        skip_clean: Do not denoise a file whose estimated SNR is at least this, in dB.
        estimate_snr: False saves the second pass that `estimated_snr` takes with `dereverb`, and leaves it None.
        copy_others: Also copy the files of an input folder that are not recordings.
        residual: A file or folder for what was removed.
        plot: A file or folder for spectrograms before and after.
        format: The extension of the kind of file to write, such as "flac".
        subtype: The sample format or codec, such as "PCM_24".
        bitrate: In kbit/s, for a lossy codec.
        tracks: The audio tracks to denoise, counted from 1; the others are copied. The default is all.
        raw: For input without a header, as in "16000:1:PCM_16".
        noise_range: A span of each input that holds noise alone, (start, end) in seconds.
        files_from: A file that lists more inputs.
        dask: The address of a Dask cluster to run on.
        progress: A function that is told the work done and the work in all, from any thread.
    """

    overwrite: bool = False
    skip_existing: bool = False
    skip_clean: float | None = None
    estimate_snr: bool = True
    copy_others: bool = False
    residual: PathName | None = None
    plot: PathName | None = None
    format: str | None = None
    subtype: str | None = None
    bitrate: float | None = None
    tracks: Sequence[int] = ()
    raw: str | None = None
    noise_range: Span | None = None
    files_from: PathName | None = None
    dask: str | None = None
    progress: Callable[[float, float], object] | None = None


def prepare(
    inputs: Sequence[Path], one_file: bool, output: PathName | None, request: Request, sound: dict[str, Any]
) -> tuple[Plan, JobOptions]:
    """With `one_file`, a place for results may name a file. `sound` holds the keywords of `Options`."""
    inputs = [*inputs, *(read_list(Path(request.files_from)) if request.files_from else [])]
    output, residual, plot = (_text(place) for place in (output, request.residual, request.plot))
    piped_in = STANDARD_STREAM in inputs
    piped, skips_clean = piped_in or "-" in (output, residual), request.skip_clean is not None
    for wrong, message in (
        (not inputs, "name at least one file or folder, or - for standard input"),
        ("" in (output, residual, plot), "an output path is empty"),
        (request.overwrite and request.skip_existing, "--overwrite and --skip-existing exclude each other"),
        (sound.get("noise") is not None and request.noise_range, "--noise and --noise-range exclude each other"),
        (piped_in and (len(inputs) > 1 or request.files_from), "- cannot be mixed with other inputs"),
        (piped_in and request.noise_range, "--noise-range needs a file, not a pipe; use --noise"),
        (
            sound.get("multitrack") and (request.dask or request.copy_others or skips_clean),
            "--multitrack excludes --dask, --copy-others and --skip-clean",
        ),
        (request.dask and piped, "--dask needs files, not a pipe"),
        (skips_clean and piped, "--skip-clean needs files, not a pipe: only its end shows if a recording is clean"),
        (skips_clean and sound.get("preview") is not None, "--skip-clean and --preview exclude each other"),
    ):
        if wrong:
            raise UsageError(message)
    options = _job_options(request, sound)
    if piped_in and any(map(counts_from_end, [options.sound.preview, *options.sound.keep])):
        raise UsageError("a span can count from the end of a file, but not of a pipe")
    places = Places(
        output,
        residual,
        plot,
        format=request.format and _checked_format(request.format),
        raw=bool(request.raw),
        preview=options.sound.preview is not None,
        overwrite=request.overwrite,
        copy_others=request.copy_others,
    )
    also_given = sound.get("noise"), request.files_from, *sound.get("dictionaries", ())
    also_read = [Path(each) for each in also_given if isinstance(each, str | os.PathLike)]
    if options.sound.multitrack:
        return plan_multitrack(inputs, places, options, also_read), options
    return plan(inputs, places, one_file and not request.files_from, also_read), options


def _checked_format(extension: str) -> str:
    return PAGE if extension.lower().lstrip(".") == PAGE else checked_extension(extension)


def _text(place: PathName | None) -> str | None:
    return None if place is None else os.fspath(place)


def _job_options(request: Request, sound: dict[str, Any]) -> JobOptions:
    check_range("the bitrate in kbit/s", request.bitrate, MIN_KBPS, MAX_KBPS)
    check_range("the SNR in dB from which a file is clean", request.skip_clean, -60, 60)
    if not isinstance(request.tracks, Sequence) or not all(isinstance(n, int) and n > 0 for n in request.tracks):
        raise UsageError(f"tracks must be a list of numbers from 1, not {request.tracks!r}")
    options = _sound_options(sound)
    if request.noise_range:
        options.check_teachable()
    return JobOptions(
        options,
        noise_range=span_from_pair("the noise range", request.noise_range) if request.noise_range else None,
        raw=_raw_encoding(str(request.raw)) if request.raw else None,
        tracks=tuple(request.tracks),
        subtype=request.subtype and checked_subtype(request.subtype),
        kbps=request.bitrate,
        overwrite=request.overwrite,
        skip_existing=request.skip_existing,
        skip_clean=request.skip_clean,
        wants_snr=request.estimate_snr or request.skip_clean is not None,
    )


def _sound_options(keywords: dict[str, Any]) -> Options:
    """Here the noise sample may also be a file."""
    noise = keywords.get("noise")
    if not isinstance(noise, str | os.PathLike):
        if noise is not None and not keywords.get("noise_rate"):
            raise UsageError("a noise sample that is an array needs its noise_rate, since files differ in theirs")
        return _tried(Options(**keywords))
    options = _tried(Options(**{name: value for name, value in keywords.items() if name != "noise"}))
    options.check_teachable()
    with open_audio(Path(noise)) as source:
        sample = sample_of(source.blocks(), Signal(source.rate, source.channels))
        options = _tried(replace(options, noise=sample, noise_rate=source.rate))
    for warning in source.warnings:
        logging.getLogger(__name__).warning("warning: %s: %s", noise, warning)
    return options


def _tried(options: Options) -> Options:
    """Settings, dictionaries and a noise sample are checked only as a pipeline is built."""
    build_pipeline(Signal(16000, options.channel or 1), with_length(options, lambda: _ANY_LENGTH), Findings())
    return options


def _raw_encoding(text: str) -> Encoding:
    rate, channels, subtype = [*text.upper().split(":", 2), "", ""][:3]
    if not (rate.isdecimal() and channels.isdecimal() and subtype in WIDTHS):
        raise UsageError(f"--raw takes RATE:CHANNELS:SUBTYPE, not {text!r}; the subtypes are {', '.join(WIDTHS)}")
    try:
        check_layout(int(rate), int(channels))
    except DenoiseError as error:
        raise UsageError(f"--raw: {error}") from None
    return Encoding(int(rate), int(channels), "RAW", subtype)
