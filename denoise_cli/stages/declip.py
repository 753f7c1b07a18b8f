"""Rebuilding one channel's clipped peaks. Samples that were not clipped stay as they are."""

import numpy as np

from ..arrays import Array, Backlog, joined
from ..kernels.declip import Scratch, rebuild
from ..spectral.stft import window
from ..survey import Amplitudes
from .base import Signal, Stage, no_samples

_HOP_SECONDS = 0.032  # half a frame
_ORDER_SECONDS, _HIGHEST_ORDER = 0.002, 96
_HOPS_A_STEP = 8
_STEPS_AHEAD = 4  # a ceiling shows only after several peaks have hit it
_MOST_CLIPPED = 0.8  # of a frame; with more, too little is left to fit a model to


class Declip(Stage):
    """Works in fixed steps, so that what it knows of the ceiling at each does not depend on the blocks."""

    def __init__(self, signal: Signal) -> None:
        super().__init__(signal)
        rate = signal.rate
        self._hop = hop = round(_HOP_SECONDS * rate)
        self._step = _HOPS_A_STEP * hop
        self.delay, self.lead_in = (_STEPS_AHEAD + 1) * self._step + hop, hop
        self._unseen, self._seen = Backlog(no_samples(1)), Backlog(no_samples(1))
        self._sides = Amplitudes(1), Amplitudes(-1)
        self._last_hop: Array = np.zeros((hop, 1), np.float32)  # it awaits its second frame
        self._added = np.zeros(hop)  # what its first frame added to it
        size, order = 2 * hop, min(round(_ORDER_SECONDS * rate), _HIGHEST_ORDER)
        self._scratch = Scratch(
            window=window(size).astype(float),
            windowed=np.empty(size),
            correlation=np.empty(order + 1),
            model=np.empty(order + 1),
            curvature=np.empty(2 * order + 1),
            free=np.empty(size, np.int64),
            step=np.empty(size),
            factor=np.empty((size, order + 1)),
        )

    def process(self, block: Array) -> Array:
        self._unseen.add(block)
        done = [block[:0]]
        while len(self._unseen) >= self._step:
            self._look_ahead()
            if len(self._seen) > _STEPS_AHEAD * self._step:
                done.append(self._rebuilt(self._seen.take(self._step)))
        return joined(done)

    def flush(self) -> Array:
        self._look_ahead()
        rest = self._seen.take(len(self._seen))
        return self._rebuilt(np.pad(rest, ((0, self._hop + -len(rest) % self._hop), (0, 0))))

    def _look_ahead(self) -> None:
        self._seen.add(samples := self._unseen.take(self._step))
        for side in self._sides:
            side.add(samples[:, 0].astype(np.float32))

    def _rebuilt(self, hops: Array) -> Array:
        hop, samples = self._hop, np.concatenate((self._last_hop, hops))
        top, bottom = (side.ceiling() or np.inf for side in self._sides)
        clipped = (samples[:, 0] >= top) | (samples[:, 0] <= -bottom)
        added = np.concatenate((self._added, np.zeros(len(hops))))
        for start in range(0, len(hops) if clipped.any() else 0, hop):
            span = slice(start, start + 2 * hop)
            if 0 < len(places := np.flatnonzero(clipped[span])) < _MOST_CLIPPED * 2 * hop:
                given = samples[span, 0].astype(float)
                rebuild(given, places, self._scratch, frame := given.copy())
                added[span] += (frame - given) * self._scratch.window**2
        self._last_hop, self._added = samples[-hop:], added[-hop:]
        return np.asarray(samples + added[:, None].astype(samples.dtype))[:-hop]
