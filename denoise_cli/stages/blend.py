"""Letting some of the input through: everywhere, to bound the reduction, and wholly, in the spans to keep."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array, Backlog
from .base import Stage, no_samples

_FADE_SECONDS = 0.05  # outside a span, so that all of the span is untouched


class Blend:
    """Takes from the input `depth` times what `inner` would take, and nothing within the spans, in seconds."""

    def __init__(
        self, inner: Stage, rate: int, channels: int, depth: float = 1, spans: Sequence[tuple[float, float]] = ()
    ) -> None:
        self._inner, self._depth, self._inputs = inner, depth, Backlog(no_samples(channels))
        self._spans, self._fade = [(start * rate, end * rate) for start, end in spans], _FADE_SECONDS * rate
        self._position, self.delay = 0, inner.delay

    def process(self, block: Array) -> Array:
        self._inputs.add(block)
        return self._blended(self._inner.process(block))

    def flush(self) -> Array:
        return self._blended(self._inner.flush())

    def _blended(self, output: Array) -> Array:
        original, first = self._inputs.take(len(output)), self._position
        self._position += len(output)
        if self._depth < 1:
            output = original - self._depth * (original - output)
        for start, end in self._spans:
            if start - self._fade < self._position and first < end + self._fade:
                at = np.arange(first, self._position)[:, None]
                away = (np.maximum(start - at, at - end) / self._fade).clip(0, 1).astype(output.dtype)
                output = np.where(away < 1, original - away * (original - output), output)
        return output
