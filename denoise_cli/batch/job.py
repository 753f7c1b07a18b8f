"""Denoising one file."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from ..arrays import Array
from ..audio.formats import Encoding, output_encoding
from ..audio.reader import STANDARD_STREAM, open_audio
from ..audio.safe_write import check_target
from ..audio.writer import create_audio
from ..errors import DenoiseError, about
from ..limits import NOISE_SAMPLE_SECONDS
from ..plots import Spectrogram, save, spectrogram_figure
from ..stream.options import Options as EngineOptions
from .flow import Sinks, denoise_track
from .plan import Job, Target
from .result import Result


@dataclass(frozen=True)
class Options:
    """What all jobs of a batch share."""

    engine: EngineOptions
    noise_range: tuple[float, float] | None = None
    raw: Encoding | None = None
    subtype: str | None = None
    kbps: float | None = None
    overwrite: bool = False
    skip_existing: bool = False
    threads: int = 1  # for one file
    alone: bool = True  # no other job runs in this process


def run_job(job: Job, options: Options, advance: Callable[[float], object] = lambda _: None) -> Result:
    """Whatever goes wrong with the file is in the result. `advance` hears each further share that is done."""
    result, began = Result(str(job.input), str(job.output.path)), time.perf_counter()
    # A run that was killed may have finished some of a file's results and not others.
    wanted = [path for path in job.written() if not (options.skip_existing and os.path.isfile(path))]
    try:
        if wanted:
            _denoise(job, wanted, options, result, advance)
        else:
            result.status = "skipped"
    except DenoiseError as error:
        result.status, result.error = "failed", str(error)
    except BrokenPipeError:
        raise
    except Exception as error:  # a fault of ours must not cost the user the rest of the batch
        result.status, result.error = "failed", f"{job.input}: internal error: {error!r}"
    result.elapsed_seconds = round(time.perf_counter() - began, 6)
    return result


def _denoise(
    job: Job, wanted: list[Path], options: Options, result: Result, advance: Callable[[float], object]
) -> None:
    with about(job.input):
        for path in set(wanted) - {STANDARD_STREAM}:
            check_target(path, options.overwrite)
    engine = replace(options.engine, noise=_noise_span(job.input, options)) if options.noise_range else options.engine
    with open_audio(job.input, options.raw) as source, ExitStack() as stack:

        def writer(target: Target | None) -> Callable[[Array], None] | None:
            if not target or target.path not in wanted:
                return None
            encoding = output_encoding(source.encoding, target.extension, options.subtype, options.kbps)
            return stack.enter_context(create_audio(target.path, encoding, source, options.overwrite))

        titles = (f"before: {job.input.name}", "after") if job.plot in wanted else ()
        pictures = {title: Spectrogram(source.rate, source.channels) for title in titles}
        sinks = Sinks(writer(job.output), writer(job.residual), tuple(pictures.values()))
        denoise_track(source, engine, sinks, result, options.threads, options.alone, advance)
        if job.plot and pictures:
            save(spectrogram_figure(pictures), job.plot, options.overwrite)
    result.warnings += source.warnings


def _noise_span(path: Path, options: Options) -> Array:
    assert options.noise_range
    start, end = options.noise_range
    if os.path.exists(path) and not os.path.isfile(path):
        raise DenoiseError(f"{path}: --noise-range needs a file, not a pipe")
    with open_audio(path, options.raw) as source:
        noise = source.excerpt(round(start * source.rate), round(min(end, start + NOISE_SAMPLE_SECONDS) * source.rate))
        if not len(noise):
            raise DenoiseError(f"--noise-range starts at {start:g} s, after the recording ends")
    return noise
