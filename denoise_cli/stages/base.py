"""What a stage is, and the ways to join stages."""

import operator
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from ..arrays import Array, Backlog


class Stage(Protocol):
    """Blocks are (samples, channels) floats. A stage never writes to one, and may keep it or return it as it is."""

    delay: int
    """The most samples of input by which the output trails it."""

    def process(self, block: Array) -> Array:
        """Take the next block, and return the output that is ready."""

    def flush(self) -> Array:
        """Return the rest of the output."""


class LastStage(Protocol):
    """A stage that can give nothing out before it has had the whole recording."""

    def add(self, block: Array) -> None:
        """Take the next block."""

    def drain(self) -> Iterator[Array]:
        """All the output, in blocks."""


def no_samples(channels: int) -> Array:
    return np.zeros((0, channels), np.float32)


class Series:
    """Stages, one after another, on blocks of `channels` columns. Those given as None are left out."""

    def __init__(self, channels: int, *stages: Stage | None) -> None:
        self._channels, self._stages = channels, [stage for stage in stages if stage]
        self.delay = sum(stage.delay for stage in self._stages)

    def process(self, block: Array) -> Array:
        for stage in self._stages:
            block = stage.process(block)
        return block

    def flush(self) -> Array:
        rest = no_samples(self._channels)
        for stage in self._stages:
            rest = np.concatenate((stage.process(rest), stage.flush())) if len(rest) else stage.flush()
        return rest


def side_by_side(stages: Sequence[Stage]) -> Stage:
    """One stage from a stage for each channel."""
    return stages[0] if len(stages) == 1 else _SideBySide(stages)


class _SideBySide:
    def __init__(self, stages: Sequence[Stage]) -> None:
        self._stages, self._ahead = stages, [Backlog(no_samples(1)) for _ in stages]
        self.delay = max(stage.delay for stage in stages)

    def process(self, block: Array) -> Array:
        columns = [block[:, channel : channel + 1] for channel in range(len(self._stages))]
        done = [stage.process(column) for stage, column in zip(self._stages, columns, strict=True)]
        untouched = all(map(operator.is_, columns, done)) and not any(self._ahead)
        return block if untouched else self._together(done)

    def flush(self) -> Array:
        return self._together([stage.flush() for stage in self._stages])

    def _together(self, columns: list[Array]) -> Array:
        for ahead, column in zip(self._ahead, columns, strict=True):
            ahead.add(column)
        ready = min(map(len, self._ahead))
        return np.hstack([ahead.take(ready) for ahead in self._ahead])
