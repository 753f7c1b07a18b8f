"""Denoising one file."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..audio.formats import Encoding, output_encoding
from ..audio.reader import STANDARD_STREAM, open_audio
from ..audio.safe_write import check_target
from ..audio.writer import create_audio
from ..errors import DenoiseError, about
from ..limits import NOISE_SAMPLE_SECONDS
from ..plots import Spectrogram, save, spectrogram_figure
from ..stream.enhancer import Enhancer
from .plan import Job, Target

_SHARED_BLOCK = 1 << 18  # frames; threads hand the GIL over at every kernel, so longer blocks lose less


@dataclass(frozen=True)
class Options:
    """What all jobs of a batch share."""

    enhancer: dict[str, Any]  # keyword arguments of Enhancer
    noise_range: tuple[float, float] | None = None
    raw: Encoding | None = None
    subtype: str | None = None
    kbps: float | None = None
    overwrite: bool = False
    skip_existing: bool = False
    threads: int = 1  # for the channels of one file
    alone: bool = True  # no other job runs in this process


@dataclass
class Result:
    input: str
    output: str
    status: str = "ok"
    error: str | None = None
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    audio_seconds: float = 0.0
    elapsed_seconds: float = 0.0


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
    taught = _noise_span(job.input, options) if options.noise_range else {}
    with open_audio(job.input, options.raw) as source, ExitStack() as stack:

        def writer(target: Target | None) -> Callable[[Array], None] | None:
            if not target or target.path not in wanted:
                return None
            encoding = output_encoding(source.encoding, target.extension, options.subtype, options.kbps)
            return stack.enter_context(create_audio(target.path, encoding, source, options.overwrite))

        threads = min(options.threads, source.channels) if source.frames else 1
        spread = stack.enter_context(ThreadPoolExecutor(threads)).map if threads > 1 else map
        enhancer = Enhancer(source.rate, source.channels, **options.enhancer | taught, spread=spread)
        write_output, write_residual = writer(job.output), writer(job.residual)
        titles = (f"before: {job.input.name}", "after") if job.plot in wanted else ()
        pictures = {title: Spectrogram(source.rate, source.channels) for title in titles}
        frames = 0
        blocks = source.blocks() if options.alone and threads == 1 else source.blocks(_SHARED_BLOCK)
        for before, after in _aligned(blocks, source.channels, enhancer):
            if write_output:
                write_output(after)
            if write_residual:
                write_residual(before - after)
            for picture, block in zip(pictures.values(), (before, after), strict=False):
                picture.add(block)
            frames += len(after)
            advance(len(after) / source.frames if source.frames else 0)
        if job.plot and pictures:
            save(spectrogram_figure(pictures), job.plot, options.overwrite)
    result.warnings, result.notes = source.warnings, list(dict.fromkeys(enhancer.remarks))
    result.audio_seconds = frames / source.rate


def _aligned(blocks: Iterator[Array], channels: int, enhancer: Enhancer) -> Iterator[tuple[Array, Array]]:
    """Blocks of output, each with the input that it came from."""
    waiting = np.zeros((0, channels), np.float32)
    for block in blocks:
        waiting, output = np.concatenate((waiting, block)), enhancer.process(block)
        yield waiting[: len(output)], output
        waiting = waiting[len(output) :]
    yield waiting, enhancer.flush()


def _noise_span(path: Path, options: Options) -> dict[str, Any]:
    assert options.noise_range
    start, end = options.noise_range
    if os.path.exists(path) and not os.path.isfile(path):
        raise DenoiseError(f"{path}: --noise-range needs a file, not a pipe")
    with open_audio(path, options.raw) as source:
        noise = source.excerpt(round(start * source.rate), round(min(end, start + NOISE_SAMPLE_SECONDS) * source.rate))
        if not len(noise):
            raise DenoiseError(f"--noise-range starts at {start:g} s, after the recording ends")
    return {"noise": noise}
