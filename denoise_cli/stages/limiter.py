"""A look-ahead limiter: the gain dips smoothly around each peak over the ceiling, and is exactly 1 elsewhere."""

from functools import cache

import numpy as np

from ..arrays import Array, highest
from ..kernels.peaks import dig_dips, measure_true_peaks
from .base import Signal, Stage

_ATTACK_SECONDS = 0.0015
_RELEASE_SECONDS = 0.06  # several periods of a low voice, so that the gain does not follow the waveform
MARGIN = 10 ** (-0.1 / 20)  # a limited peak stays this far under the ceiling
_TAPS, _PHASES = 32, 8


@cache
def _interpolators() -> Array:
    """Windowed sincs for the points between two samples. BS.1770's four phases can read 0.7 dB low."""
    distance = np.arange(1 - _TAPS // 2, 1 + _TAPS // 2) - np.arange(1, _PHASES)[:, None] / _PHASES
    return (np.sinc(distance) * np.cos(np.pi * distance / (_TAPS + 2))).astype(np.float32)


@cache
def _shape(attack: int, release: int) -> Array:
    down, up = np.linspace(0, np.pi / 2, attack + 2)[1:], np.linspace(np.pi / 2, 0, release + 2)[1:-1]
    return np.asarray(np.sin(np.r_[down, up]) ** 2)


class Limiter(Stage):
    """All channels share one gain. With `true_peak`, the wave between the samples counts too."""

    def __init__(self, signal: Signal, ceiling: float, true_peak: bool = False) -> None:
        super().__init__(signal)
        self._ceiling, self._true_peak = ceiling, true_peak
        self._attack = int(_ATTACK_SECONDS * signal.rate)
        self._shape = _shape(self._attack, int(_RELEASE_SECONDS * signal.rate))
        self._context = _TAPS // 2 if true_peak else 0
        self.delay = self.lead_in = self._attack + self._context
        self.deepest = 0.0
        """The most that a peak has been turned down, in dB."""
        self._held: Array = np.zeros((self.delay + self._context, signal.channels), np.float32)
        self._dips: Array = np.zeros(0)  # from the next sample out

    def process(self, block: Array) -> Array:
        samples = np.concatenate((self._held, block))
        done, self._held = samples[self._context :][: len(block)], samples[len(block) :]
        if len(block) and (self._true_peak or highest(block) > self._ceiling):
            self._dig(self._peaks(samples, len(block)))
        if len(self._dips):
            dips, self._dips = self._dips[: len(block)], self._dips[len(block) :]
            done = done.copy()
            done[: len(dips)] *= 1 - dips[:, None]
        return done

    def flush(self) -> Array:
        return self.process(np.zeros_like(self._held[: self.delay]))

    def _peaks(self, samples: Array, count: int) -> Array:
        """The height of each sample that lies an attack's length after one that is about to go out."""
        peaks = np.zeros(count, np.float32 if self._true_peak else samples.dtype)
        for column in samples.T:
            if self._true_peak:
                column = np.ascontiguousarray(column[self._attack + 1 :], np.float32)
                measure_true_peaks(column, _interpolators(), self._ceiling * MARGIN, peaks)
            else:
                np.maximum(peaks, np.abs(column[self._attack :]), out=peaks)
        return peaks

    def _dig(self, peaks: Array) -> None:
        target = self._ceiling * MARGIN
        if len(places := np.flatnonzero(peaks > (target if self._true_peak else self._ceiling))):
            depths = 1 - target / peaks[places].astype(float)
            self._dips = np.pad(self._dips, (0, max(places[-1] + len(self._shape) - len(self._dips), 0)))
            dig_dips(places, depths, self._shape, self._attack, self._dips)
            self.deepest = max(self.deepest, -20 * float(np.log10(target / peaks.max())))
