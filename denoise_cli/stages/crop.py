"""Passing one span of a stream."""

from ..arrays import Array
from .base import no_samples


class Crop:
    """The samples from `start` up to `end`, which may be infinite."""

    delay = 0

    def __init__(self, channels: int, start: int, end: float) -> None:
        self._channels, self._start, self._end, self.seen = channels, start, end, 0

    @property
    def over(self) -> bool:
        return self.seen >= self._end

    def process(self, block: Array) -> Array:
        first, self.seen = self.seen, self.seen + len(block)
        return block[max(self._start - first, 0) : max(round(min(self._end, self.seen)) - first, 0)]

    def flush(self) -> Array:
        return no_samples(self._channels)
