"""Cutting a sample of the noise from a recording."""

from collections.abc import Iterable

import numpy as np

from ..arrays import Array
from ..errors import DenoiseError
from ..limits import NOISE_SAMPLE_SECONDS
from ..pipeline.runner import Runner
from ..spans import Span
from ..stages.base import Signal
from ..stages.crop import Crop


def sample_of(blocks: Iterable[Array], signal: Signal, span: Span = (0, NOISE_SAMPLE_SECONDS)) -> Array:
    """As much of the span as a method can use. No more is read than that."""
    start, end = span
    (runner := Runner(signal)).add(Crop, (start, min(end, start + NOISE_SAMPLE_SECONDS)))
    return np.concatenate(list(runner.run(blocks)))


def noise_in_range(blocks: Iterable[Array], signal: Signal, span: Span) -> Array:
    if not len(noise := sample_of(blocks, signal, span)):
        raise DenoiseError(f"--noise-range starts at {span[0]:g} s, after the recording ends")
    return noise
