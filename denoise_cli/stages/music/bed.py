"""Putting back the music under speech: what the method rejected, less the steady noise in it."""

import math
from collections import deque

import numpy as np

from ...arrays import Array, Backlog, joined
from ...spectral.stft import Analysis, Framing, Synthesis, power_of
from ..base import ComparingStage, Signal, no_samples
from .detector import AHEAD, MUSIC, STEP_SECONDS, WAIT_SECONDS, Verdicts

_FRAMING = Framing(hop_ms=32, overlap=2, fft_ms=64)  # long enough to hear noise between a chord's partials
_GROUP = 16  # frames that are averaged, and share one estimate of the noise
_GROUPS_AHEAD, _GROUPS_BACK = 16, 48
_LEAST_ODDS = -2.5  # speech hides a bed from the detector, and the user has said that there is one
_BIAS = 1.8  # the quietest of those groups is this far under steady noise's mean
_SMOOTHING, _FLOOR = 0.9, 0.03


class KeepBed(ComparingStage):
    """Steady noise is each frequency's lowest level in half a minute of the input. It goes by a Wiener filter.

    The verdicts are those of an earlier stage's detector.
    """

    def __init__(self, signal: Signal, verdicts: Verdicts) -> None:
        super().__init__(signal)
        self._hop = self.lead_in = _FRAMING.hop(signal.rate)
        self._length = _GROUP * self._hop
        self.look_ahead, self.delay = math.ceil(WAIT_SECONDS * signal.rate), self._length + self._hop
        self._verdicts, self._odds, self._share = verdicts, deque[float](maxlen=AHEAD // 4), 0.0
        self._heard, self._cleaned, self._rejected = (Backlog(no_samples(signal.channels)) for _ in range(3))
        self._cleaned.add(np.zeros((self._hop, signal.channels), np.float32))
        self._analyses = [[Analysis(_FRAMING, signal.rate) for _ in range(signal.channels)] for _ in range(2)]
        self._syntheses = [Synthesis(_FRAMING, signal.rate) for _ in range(signal.channels)]
        self._levels = deque[Array](maxlen=_GROUPS_BACK + _GROUPS_AHEAD)
        self._measured = self._done = 0  # groups
        self._music = np.zeros((signal.channels, _FRAMING.bins(signal.rate)), np.float32)  # the last frame's power

    def hear(self, earlier: Array) -> None:
        self._heard.add(earlier)

    def process(self, block: Array, earlier: Array) -> Array:
        self._cleaned.add(block)
        self._rejected.add(earlier - block)
        return self._ready()

    def flush(self) -> Array:
        self._heard.add(np.zeros(((_GROUPS_AHEAD + 2) * self._length, self.output.channels), np.float32))
        silence = np.zeros((self._length + self._hop, self.output.channels), np.float32)
        return self.process(silence, silence)

    def _ready(self) -> Array:
        parts = []
        while len(self._rejected) >= self._length and self._measure_ahead():
            step = int(self._done * self._length / self.output.rate / STEP_SECONDS)
            if (verdicts := self._verdicts.starting_at(step)) is None:
                break
            parts.append(self._cleaned.take(self._length) + self._bed(verdicts))
            self._done += 1
        return joined(parts or [no_samples(self.output.channels)])

    def _spectra(self, which: int, samples: Backlog) -> Array:
        columns = samples.take(self._length).T
        return np.stack([analyse(column) for analyse, column in zip(self._analyses[which], columns, strict=True)], 1)

    def _measure_ahead(self) -> bool:
        while self._measured < self._done + _GROUPS_AHEAD and len(self._heard) >= self._length:
            power = power_of(self._spectra(0, self._heard))
            # Digital silence says nothing of the noise.
            self._levels.append(np.where(power.max(axis=2).min(axis=0)[:, None] > 0, power.mean(axis=0), np.inf))
            self._measured += 1
        return self._measured == self._done + _GROUPS_AHEAD

    def _bed(self, verdicts: Array) -> Array:
        spectra, noise = self._spectra(1, self._rejected), _BIAS * np.min(self._levels, axis=0) + 1e-30
        self._odds.append(float(verdicts[:4, MUSIC].mean()))
        # The bed may have begun just now, or be about to end.
        plays = max(verdicts[:, MUSIC].mean(), np.mean(self._odds)) > _LEAST_ODDS
        shares = np.linspace(self._share if self._done else plays, plays, _GROUP)
        self._share = float(plays)
        for frame, share in zip(spectra, shares, strict=True):
            power = np.square(np.abs(frame))
            music = _SMOOTHING * self._music + (1 - _SMOOTHING) * np.maximum(power - noise, 0)
            gains = np.maximum(music / (music + noise), _FLOOR)
            self._music = gains**2 * power
            frame *= gains * share
        return np.stack([make(each) for make, each in zip(self._syntheses, spectra.swapaxes(0, 1), strict=True)], 1)
