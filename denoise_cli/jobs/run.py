"""Denoising one file."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..audio.reader import STANDARD_STREAM, open_audio
from ..audio.source import Source
from ..errors import DenoiseError, about
from ..paths.safe_write import check_target
from ..pipeline.order import with_length
from ..plots import Spectrogram, save, spectrogram_figure
from ..spans import from_start
from ..stages.base import Signal
from .flow import denoise_track
from .job import Job
from .noise import noise_in_range
from .options import JobOptions
from .outputs import open_outputs
from .result import Result
from .triage import NO_SPEECH


class _FoundClean(Exception):
    """Leaves the outputs unfinished, which discards them. Measuring first would double the work on noisy files."""


def run_job(job: Job, options: JobOptions, advance: Callable[[float], object] = lambda _: None) -> Result:
    """Whatever goes wrong with the file is in the result. `advance` hears each further share that is done."""
    result, began = Result(str(job.input), str(job.output.path)), time.perf_counter()
    # A run that was killed may have finished some of a file's results and not others.
    wanted = [path for path in job.written() if not (options.skip_existing and os.path.isfile(path))]
    with failures_in(result):
        if wanted:
            result = _denoised_or_untouched(job, wanted, options, result, advance)
        else:
            result.status = "skipped"
    result.elapsed_seconds = round(time.perf_counter() - began, 6)
    return result


@contextmanager
def failures_in(result: Result) -> Iterator[None]:
    try:
        yield
    except DenoiseError as error:
        result.status, result.error = "failed", str(error)
    except BrokenPipeError:
        raise
    except Exception as error:  # a fault of ours must not cost the user the rest of the batch
        result.status, result.error = "failed", f"{result.input}: internal error: {error!r}"


def _denoised_or_untouched(
    job: Job, wanted: list[Path], options: JobOptions, result: Result, advance: Callable[[float], object]
) -> Result:
    try:
        _denoise(job, wanted, options, result, advance)
        return result
    except _FoundClean:
        plain = Result(result.input, result.output, music_spans=result.music_spans)
    kept = [*options.sound.keep, *((start, end) for start, end in result.music_spans)]  # --level must spare these
    sound = replace(options.sound, max_reduction=0, declip=False, keep=kept)
    finishing = replace(options, sound=sound, noise_range=None, skip_clean=None, found_clean=True)
    _denoise(job, wanted, finishing, plain, lambda _: advance(0))
    return replace(plain, untouched=True, estimated_snr=result.estimated_snr, speech_share=result.speech_share)


def _denoise(
    job: Job, wanted: list[Path], options: JobOptions, result: Result, advance: Callable[[float], object]
) -> None:
    with about(job.input):
        for path in set(wanted) - {STANDARD_STREAM}:
            check_target(path, options.overwrite)
    with ExitStack() as stack:
        sources = open_tracks(job.input, options, stack)
        sinks = open_outputs(job, wanted, sources, options, stack)
        titles = (f"before: {job.input.name}", "after") if job.plot in wanted else ()
        pictures = {title: Spectrogram(sources[0].rate, sources[0].channels) for title in titles}
        sinks[0] = replace(sinks[0], pictures=tuple(pictures.values()))
        notes, clean = {}, []
        for source, its_sinks in zip(sources, sinks, strict=False):
            taught = _taught(job.input, source.track, _timed(job.input, source.track, options))
            clean.append(denoise_track(source, taught, its_sinks, result, lambda share: advance(share / len(sinks))))
            notes[source.track], result.notes = result.notes, []
        if all(clean):
            raise _FoundClean
    if job.plot and pictures:  # once the audio is safe
        save(spectrogram_figure(pictures), job.plot, options.overwrite, job.inputs)
    _report(sources[: len(sinks)], notes, result)


def open_tracks(path: Path, options: JobOptions, stack: ExitStack) -> list[Source]:
    """Those that were asked for, or else all."""
    read_twice = options.noise_range or options.skip_clean is not None
    if read_twice and os.path.exists(path) and not os.path.isfile(path):
        flag = "--noise-range" if options.noise_range else "--skip-clean"
        raise DenoiseError(f"{path}: {flag} needs a file, not a pipe")
    numbers = sorted(set(options.tracks))
    first = stack.enter_context(open_audio(path, options.raw, min(numbers, default=None)))
    return [first, *(stack.enter_context(open_audio(path, options.raw, n)) for n in (numbers or first.tracks)[1:])]


def _timed(path: Path, track: int, options: JobOptions) -> JobOptions:
    """The options, with every span counted from the start."""

    @cache
    def seconds() -> float:
        """Only decoding gives the true length."""
        if not os.path.isfile(path):
            raise DenoiseError("it is a pipe, so a span cannot count from its end")
        with open_audio(path, options.raw, track) as source:
            return sum(map(len, source.blocks())) / source.rate

    noise_range = options.noise_range and from_start(options.noise_range, seconds)
    return replace(options, sound=with_length(options.sound, seconds), noise_range=noise_range)


def _taught(path: Path, track: int, options: JobOptions) -> JobOptions:
    """The options, with the noise of --noise-range."""
    if not options.noise_range:
        return options
    with open_audio(path, options.raw, track) as source:
        noise = noise_in_range(source.blocks(), Signal(source.rate, source.channels), options.noise_range)
    return replace(options, sound=replace(options.sound, noise=noise))


def _report(sources: list[Source], notes: dict[int, list[str]], result: Result) -> None:
    """`notes` are by track. A file is said to have no speech only if none of its tracks has any."""
    spoken = any(NO_SPEECH not in each for each in notes.values())
    reworded = {NO_SPEECH: "it is silent, or holds only noise"} if spoken else {}
    for source in sources:
        track = f"track {source.track}: " if len(sources) > 1 else ""
        result.warnings += [track + warning for warning in source.warnings]
        result.notes += [track + reworded.get(note, note) for note in notes[source.track]]
    result.missing_seconds = round(max(source.missing_seconds for source in sources), 6)
