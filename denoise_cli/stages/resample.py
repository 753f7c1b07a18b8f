"""Changing the sample rate, with libsoxr's linear-phase filter and no lag."""

import numpy as np
import soxr

from ..arrays import Array
from .base import no_samples

_HELD = 2048  # the most samples, at the lower rate, that libsoxr was seen to hold back


class Resample:
    def __init__(self, rate: int, channels: int, new_rate: int) -> None:
        self._stream, self._channels = soxr.ResampleStream(rate, new_rate, channels, quality="HQ"), channels
        self.delay = _HELD * rate // min(rate, new_rate)

    def process(self, block: Array) -> Array:
        return np.asarray(self._stream.resample_chunk(np.ascontiguousarray(block, np.float32)), block.dtype)

    def flush(self) -> Array:
        return np.asarray(self._stream.resample_chunk(no_samples(self._channels), last=True))
