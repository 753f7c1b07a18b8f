"""A small causal network that says, for each step of the input, whether music plays and whether someone speaks."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from ...arrays import Array, Backlog
from ...dictionary.weights import shipped_weights
from ..base import Signal
from ..resample import Resample
from .features import RATE, STEP, Features

DILATIONS = (1, 2, 4, 8, 16)  # of its layers of three taps, which so hear 8 s
LATE = 6  # steps that it hears after the one that it judges
_BATCH = 16  # steps at a time, always: BLAS rounds by the number of rows, and blocks must not change a verdict
_BENEFIT = np.array([1, 0], np.float32)  # of the doubt: music that is lost costs more than noise that is kept
_SURE = 6  # log odds beyond this are not believed
STEP_SECONDS = STEP / RATE
AHEAD = 48  # steps of verdicts that a decision sees: as many as fit in the time that studio waits anyway
WAIT_SECONDS = (AHEAD + _BATCH + LATE + 2) * STEP_SECONDS  # the resampler holds up to two steps
MUSIC, SPEECH, POWER = range(3)
_SILENCE = np.tile(np.array([-_SURE, -_SURE, 0], np.float32), (_BATCH, 1))


class Verdicts:
    """One reader's place in a detector's verdicts. Each is the log odds of `MUSIC` and of `SPEECH`, and the `POWER`."""

    def __init__(self, judge_more: Callable[[], bool]) -> None:
        self._judge_more, self._rows, self._first = judge_more, _SILENCE[:0], 0

    def add(self, rows: Array) -> None:
        self._rows = np.concatenate((self._rows, rows))

    def starting_at(self, step: int) -> Array | None:
        """`AHEAD` rows, or None until the detector has heard enough. Earlier steps are forgotten."""
        while self._first + len(self._rows) < step + AHEAD:
            if not self._judge_more():
                return None
        self._rows, self._first = self._rows[step - self._first :], step
        return self._rows[:AHEAD]


class Detector:
    """Judges each step once, when the first of its readers needs that."""

    def __init__(self, rate: int) -> None:
        self._weights, self._features = shipped_weights("music").arrays, Features()
        self._resample, self._samples = Resample(Signal(rate, 1), RATE), Backlog(np.zeros(0, np.float32))
        width = len(self._weights["first.bias"])
        self._pasts = [np.zeros((2 * dilation, width), np.float32) for dilation in DILATIONS]
        self._powers, self._early = Backlog(np.zeros(0, np.float32)), LATE
        self._readers: list[Verdicts] = []
        self._samples_left: float = math.inf  # to be judged, once the end is known

    def reader(self) -> Verdicts:
        self._readers.append(Verdicts(self._judge_more))
        return self._readers[-1]

    def hear(self, block: Array) -> None:
        mono = reduce(np.add, block.T)[:, None] / block.shape[1]  # `mean` is slow along so short an axis
        self._samples.add(self._resample.process(mono.astype(np.float32, copy=False))[:, 0])

    def finish(self) -> None:
        """What follows the end is taken to be silence."""
        self._samples.add(self._resample.flush()[:, 0])
        self._samples_left = len(self._samples) + (LATE + 1) * STEP
        self._samples.add(np.zeros((_BATCH + LATE + 1) * STEP, np.float32))

    def _judge_more(self) -> bool:
        if self._samples_left > 0 and len(self._samples) < _BATCH * STEP:
            return False
        rows = self._judged(self._samples.take(_BATCH * STEP)) if self._samples_left > 0 else _SILENCE
        self._samples_left -= _BATCH * STEP
        for reader in self._readers:
            reader.add(rows)
        return True

    def _judged(self, samples: Array) -> Array:
        self._powers.add(samples.reshape(_BATCH, STEP).var(axis=1))
        odds, self._early = self._network(self._features(samples))[self._early :], 0
        return np.column_stack(((odds + _BENEFIT).clip(-_SURE, _SURE), self._powers.take(len(odds))))

    def _network(self, features: Array) -> Array:
        def layer(name: str, values: Array) -> Array:
            result: Array = values @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
            return result

        hidden = np.maximum(layer("first", (features - self._weights["mean"]) / self._weights["spread"]), 0)
        for number, dilation in enumerate(DILATIONS):
            rows = np.concatenate((self._pasts[number], hidden))
            self._pasts[number] = rows[_BATCH:]
            taps = np.hstack((rows[:_BATCH], rows[dilation : dilation + _BATCH], hidden))
            hidden = hidden + np.maximum(layer(f"layers.{number}", taps), 0)
        return layer("last", hidden)
