"""One channel's gains: a method's estimator, kept from silence and extended to the top bin."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array
from ..methods.base import Estimator, Frames, Method
from ..spectral.stft import audible
from .treble import Treble


class Channel:
    def __init__(self, method: Method, rate: int, sample: Array | None, tell: Callable[[str], object]) -> None:
        self._method, self._tell = method, tell
        self._bins = method.framing.bins(min(rate, int(2 * method.top_hz)))
        self._sample = None if sample is None else sample[:, : self._bins]
        self._opening = int(1000 / method.framing.hop_ms) - method.framing.overlap - method.lookahead
        self._estimate: Estimator | None = None
        self._treble: Treble | None = None
        self._unanswered = np.zeros((method.lookahead, method.framing.bins(rate)), np.float32)

    def ready(self, frames: Frames, last: bool) -> int:
        """How many of the frames can have gains now: all, unless the first second of sound is still arriving."""
        if not self._estimate and len(sounding := np.flatnonzero(audible(frames.power))):
            end = sounding[0] + self._opening
            if end > len(frames.power) and not last:
                return int(sounding[0])
            opening = Frames(*(values[sounding[sounding < end]] for values in frames))
            self._estimate = self._method.start(self._covered(opening), self._sample, self._tell)
            if self._bins < frames.power.shape[1]:
                self._treble = Treble(opening.power[:, self._bins :])
        return len(frames.power)

    def gains(self, frames: Frames) -> Array:
        """A row for each frame, which holds the gains of the frame `lookahead` before it."""
        count, lookahead = len(frames.power), self._method.lookahead
        power = np.concatenate((self._unanswered, frames.power)) if lookahead else frames.power
        self._unanswered, sounding = power[count:], audible(power)
        if sounding.all():
            return self._extended(power[:count], self._estimated(frames))
        gains = np.ones(frames.power.shape, np.float32)
        # A method that looks ahead gets that many silent frames after a sound, as zeros, and no more.
        needed = np.convolve(sounding, np.ones(lookahead + 1), "valid") > 0
        if needed.any():
            heard = sounding[lookahead:][needed, None]
            estimated = self._estimated(Frames(*(values[needed] * heard for values in frames)))
            answered = sounding[:count]
            gains = gains.astype(estimated.dtype)
            gains[answered] = self._extended(power[:count][answered], estimated[answered[needed]])
        return gains

    def _covered(self, frames: Frames) -> Frames:
        return Frames(frames.spectra[:, : self._bins], np.ascontiguousarray(frames.power[:, : self._bins]))

    def _estimated(self, frames: Frames) -> Array:
        assert self._estimate, "ready() starts the estimator before it lets sound through"
        return self._estimate(self._covered(frames))

    def _extended(self, power: Array, gains: Array) -> Array:
        return np.hstack((gains, self._treble.gains(power, gains))) if self._treble else gains
