"""Setting a recording's loudness with one gain, which is known only when the recording has ended."""

from collections.abc import Callable, Generator, Iterator

import numpy as np

from ..arrays import Array
from .base import no_samples
from .limiter import Limiter
from .meter import Meter
from .spool import Spool

_TOLERANCE = 0.05  # LU
_TRIALS = 8
_MOST_EXTRA_GAIN = 20  # dB, to make up for what the limiter takes; past this it would flatten the speech


class Loudness:
    """Gives the recording out at `target` LUFS, with true peaks under `ceiling`."""

    def __init__(
        self, rate: int, channels: int, target: float, ceiling: float, remark: Callable[[str], object]
    ) -> None:
        self._layout, self._target, self._ceiling, self._remark = (rate, channels), target, ceiling, remark
        self._meter, self._spool = Meter(rate, channels), Spool(channels)

    def add(self, block: Array) -> None:
        self._meter.add(block)
        self._spool.add(block)

    def drain(self) -> Iterator[Array]:
        """Empty blocks come while the gain is being found, so that a caller can stop."""
        # The absolute gate is for the result. Here it would make the gain depend on the input's level.
        found = self._meter.loudness(gate=-np.inf)
        if found is None:
            self._remark("it is silent, so its loudness was not set")
        gain = 0.0 if found is None else (yield from self._find_gain(self._target - found))
        limiter = Limiter(*self._layout, self._ceiling, true_peak=True)
        yield from self._played(gain, limiter)
        self._spool.close()
        if found is not None:
            limited = f", and peaks limited by up to {limiter.deepest:.1f} dB" if limiter.deepest else ""
            self._remark(f"a gain of {gain:+.1f} dB was applied{limited}")

    def _find_gain(self, plain: float) -> Generator[Array, None, float]:
        """In dB. The limiter takes some loudness away, so the secant method searches upwards from `plain`."""
        gain, slope, tried = plain, 1.0, None
        for trial in range(1, _TRIALS + 1):
            meter = Meter(*self._layout)
            for block in self._played(gain, Limiter(*self._layout, self._ceiling, true_peak=True)):
                meter.add(block)
                yield no_samples(self._layout[1])
            short = self._target - (meter.loudness() or self._target)
            if abs(short) < _TOLERANCE:
                break
            if trial == _TRIALS or (short > 0 and gain >= plain + _MOST_EXTRA_GAIN):
                self._remark(f"it reaches only {self._target - short:.1f} LUFS with its peaks under the ceiling")
                break
            if tried:
                slope = max((tried[1] - short) / (gain - tried[0]), 0.1)
            gain, tried = min(gain + short / slope, plain + _MOST_EXTRA_GAIN), (gain, short)
        return gain

    def _played(self, gain: float, limiter: Limiter) -> Iterator[Array]:
        yield from map(limiter.process, self._spool.played(gain))
        yield limiter.flush()
