"""The Python API: `enhance` for arrays, `Enhancer` for streams."""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, Backlog, joined
from ..errors import UsageError
from ..limits import check_layout
from .denoiser import Denoiser
from .options import Options
from .samples import checked, columns

_STEP = 1 << 18  # samples at a time, which bounds the working memory


class Chain:
    """The stages of one stream. Blocks are (samples, channels), and are taken to be finite floats."""

    def __init__(self, rate: int, channels: int, options: Options) -> None:
        check_layout(rate, channels)
        self.remarks: list[str] = []
        self._stages = [Denoiser(int(rate), channels, options, self.remarks.append)]
        self._input = Backlog(np.zeros((0, channels), np.float32))
        self.delay = sum(stage.delay for stage in self._stages)

    def process(self, block: Array) -> tuple[Array, Array]:
        """The output that is ready, after the input that it came from."""
        self._input.add(block)
        for stage in self._stages:
            block = stage.process(block)
        return self._input.take(len(block)), block

    def flush(self) -> tuple[Array, Array]:
        block = self._input.take(0)
        for stage in self._stages:
            block = joined([stage.process(block), stage.flush()])
        return self._input.take(len(block)), block


class Enhancer:
    """Denoises a stream, block by block. The output does not depend on how it is cut into blocks.

    Args:
        rate: Samples per second, from 8,000 to 192,000.
        channels: How many columns a block has.
        method: A name from `denoise info`. It and the other keywords are described in `Options`.
    """

    def __init__(self, rate: int, channels: int = 1, method: str | None = None, **options: Any) -> None:
        self._chain = Chain(rate, channels, Options(method=method, **options))
        self.remarks = self._chain.remarks
        """What the method has to tell the user, such as the dictionary that it picked."""
        self.latency = self._chain.delay / rate
        """The most seconds by which the output trails the input; unless `live`, after the first second of sound."""
        self._channels, self._flat, self._flushed = channels, channels == 1, False
        self._type = np.dtype(np.float32)

    def process(self, block: ArrayLike) -> Array:
        """Take float samples, (samples,) or (samples, channels), and return the output that is ready."""
        if self._flushed:
            raise UsageError("this stream was flushed; make a new Enhancer for the next one")
        samples = checked(block)
        self._flat, self._type = samples.ndim == 1, np.promote_types(self._type, samples.dtype)
        samples = samples[:, None] if self._flat else samples
        if samples.shape[1] != self._channels:
            raise UsageError(f"expected the shape (samples, {self._channels}), not {np.shape(block)}")
        steps = (samples[at : at + _STEP].astype(self._type) for at in range(0, len(samples) or 1, _STEP))
        return self._shaped(joined([self._chain.process(step)[1] for step in steps]))

    def flush(self) -> Array:
        """End the stream and return the rest, so that as many samples have come out as went in."""
        again, self._flushed = self._flushed, True
        return self._shaped(np.zeros((0, self._channels)) if again else self._chain.flush()[1])

    def _shaped(self, samples: Array) -> Array:
        return (samples[:, 0] if self._flat else samples).astype(self._type, copy=False)


def enhance(audio: ArrayLike, rate: int, method: str | None = None, **options: Any) -> Array:
    """Denoise a whole recording of floats, (samples,) or (samples, channels). `Options` describes the keywords."""
    samples = columns(audio)
    if "spread" in options:  # nobody waits for the first piece
        options.setdefault("ahead", os.cpu_count())
    enhancer = Enhancer(rate, samples.shape[1], method, **options)
    return np.concatenate((enhancer.process(samples), enhancer.flush())).reshape(np.shape(audio))
