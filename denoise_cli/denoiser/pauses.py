"""Keeping digital silence from a method, whose estimates it would ruin."""

from itertools import pairwise

import numpy as np

from ..arrays import Array, joined
from ..methods.base import Estimator, Method
from ..spectral.stft import Frames, audible


class Pausing:
    """An estimator that passes on sound and the start of each silence, and answers the rest itself."""

    def __init__(self, method: Method, estimator: Estimator) -> None:
        self._method, self._estimator, self._pause = method, estimator, method.pause
        self._pause_left = 0  # silent frames that the estimator has yet to see

    def __call__(self, frames: Frames) -> Array:
        if np.count_nonzero(sounding := audible(frames.power)) == len(sounding):  # `all` is slower
            return self._sound(frames)
        edges = [0, *np.flatnonzero(np.diff(sounding)) + 1, len(sounding)]
        return joined(
            [
                self._sound(frames.rows(slice(start, end))) if sounding[start] else self._silence(end - start)
                for start, end in pairwise(edges)
            ]
        )

    def flush(self) -> Array:
        added = self._pause_left
        filters = self._silence(added)
        return filters[: len(filters) - added]

    def _sound(self, frames: Frames) -> Array:
        self._pause_left = self._pause
        return self._estimator(frames)

    def _silence(self, count: int) -> Array:
        seen, answers = min(count, self._pause_left), []
        if seen:
            self._pause_left -= seen
            answers.append(self._estimator(Frames.silent(seen, self._method.framing.bins(self._method.rate))))
            if not self._pause_left:
                answers.append(self._estimator.flush())
        return joined([*answers, self._method.unchanged(count - seen)])
