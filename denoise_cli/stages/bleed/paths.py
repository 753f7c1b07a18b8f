"""The way from one speaker's microphone to the others, learnt while that speaker talks alone."""

from collections import deque

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...arrays import Array
from ...kernels.bleed import add_tails

TAPS = 8  # frames: with the window's own length, they reach 0.3 s into a room
LINEAR_BINS = 512  # 4 kHz. Above that, a turn of the head changes the path

_REMEMBERED = 60  # segments, so that the paths follow a speaker who moves
_RIDGE = 1e-3
_TAIL = 0.6 ** np.arange(TAPS, dtype=np.float32)[::-1]  # how the power that no filter predicts dies away
_BAND = 16  # bins


class Paths:
    """Spectra are (bins, microphones, frames); one speaker's are (bins, frames), with `TAPS - 1` earlier frames."""

    def __init__(self, reaches: Array) -> None:
        self._reaches = reaches  # which microphones hear this speaker
        self._covariance = np.zeros((LINEAR_BINS, TAPS, TAPS), np.complex64)
        self._cross = np.zeros((LINEAR_BINS, len(reaches), TAPS), np.complex64)
        self._filters = self._cross.copy()
        self._leftovers = deque[Array](maxlen=_REMEMBERED)
        self.segments = 0

    def learn(self, speaker: Array, microphones: Array) -> None:
        """Take a segment in which the speaker is alone. Loud and quiet ones count alike."""
        past = np.ascontiguousarray(sliding_window_view(speaker[:LINEAR_BINS], TAPS, axis=1))
        weighted, kept = past.conj() / np.vdot(past, past).real, 1 - 1 / _REMEMBERED
        self._covariance = kept * self._covariance + weighted.swapaxes(1, 2) @ past
        self._cross = kept * self._cross + microphones[:LINEAR_BINS] @ weighted
        self.segments += 1

    def solve(self) -> None:
        """For each bin, the least-squares filter over the speaker's last frames."""
        sizes = np.einsum("ktt->k", self._covariance).real / TAPS
        ridge = (_RIDGE * sizes + 1e-6 * sizes.mean())[:, None, None] * np.eye(TAPS, dtype=np.float32)
        solved = np.linalg.solve(self._covariance + ridge, self._cross.swapaxes(1, 2))
        self._filters = solved.swapaxes(1, 2) * self._reaches[:, None]

    def predicted(self, speaker: Array) -> Array:
        past = sliding_window_view(speaker[:LINEAR_BINS], TAPS, axis=1).swapaxes(1, 2)
        bleed: Array = self._filters @ np.ascontiguousarray(past)
        return bleed

    def learn_leftover(self, ringing: Array, powers: Array) -> None:
        """Take the power that the filters left in a segment in which the speaker is alone."""
        starts = np.arange(0, len(ringing), _BAND)
        left, cause = np.add.reduceat(powers.sum(axis=2), starts), np.add.reduceat(ringing.sum(axis=1), starts)
        self._leftovers.append(left / (cause[:, None] + 1e-6 * cause.max() + 1e-30))

    def leftover_shares(self, bins: int) -> Array:
        """As (bins, microphones). The median passes over the segments in which a listener said "mm-hm"."""
        if not self._leftovers:
            return np.zeros((bins, len(self._reaches)), np.float32)
        shares: Array = np.repeat(np.median(self._leftovers, axis=0), _BAND, axis=0)[:bins] * self._reaches
        return shares


def ringing_of(powers: Array) -> Array:
    """Each frame's power with the tails of those before it, of which there must be `TAPS - 1`."""
    ringing = np.zeros((*powers.shape[:2], powers.shape[2] - TAPS + 1), np.float32)
    add_tails(powers, _TAIL, ringing)
    return ringing
