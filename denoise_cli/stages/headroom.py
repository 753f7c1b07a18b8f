"""Turning a whole recording down until its rebuilt peaks fit. A limiter would undo much of the declipping."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ..arrays import Array
from .limiter import MARGIN
from .spool import Spool


class Headroom:
    def __init__(self, channels: int, ceiling: float, remark: Callable[[str], object]) -> None:
        self._spool, self._peak, self._ceiling, self._remark = Spool(channels), 0.0, ceiling, remark

    def add(self, block: Array) -> None:
        self._spool.add(block)
        self._peak = max(self._peak, float(np.abs(block).max(initial=0)))

    def drain(self) -> Iterator[Array]:
        gain = 20 * math.log10(MARGIN * self._ceiling / self._peak) if self._peak > self._ceiling else 0
        if gain:
            self._remark(f"it was turned down by {-gain:.1f} dB, to make room for its peaks")
        yield from self._spool.played(gain)
        self._spool.close()
