"""The energy that a method kept and removed, frame by frame, from which all figures about a recording follow."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Backlog
from ..kernels.energies import add_energies
from .base import no_samples

FRAME_SECONDS = 0.02
_OFFSET_FRAMES = 50  # what holds still for this long is an offset, and no sound
_BATCH = 1 << 16  # samples; live blocks are gathered, or the calls would cost more than the sums


class Energies(NamedTuple):
    """A value for each frame, summed over the channels."""

    given: Array
    removed: Array
    shared: Array  # the product of the input and what was removed from it

    @property
    def left(self) -> Array:
        return np.asarray(np.maximum(self.given - 2 * self.shared + self.removed, 0))

    @property
    def speech(self) -> Array:
        """More than is `left`, which lacks the speech that went with the noise."""
        return np.asarray(self.given - self.shared)


Listener = Callable[[Energies, Energies], object]


class EnergyMeter:
    """The listener gets each run of frames twice: with all of their sound, and without what is slower than a frame.

    Rumble is noise, but would outweigh a quiet voice where that is looked for. `depth` is the share of the noise
    that the user let be removed, and must be over 0. The energies are those of a depth of 1.
    """

    def __init__(self, rate: int, channels: int, depth: float, listener: Listener) -> None:
        self._frame, self._depth, self._listener = round(FRAME_SECONDS * rate), depth, listener
        self.frame_seconds = self._frame / rate
        self._before, self._after = Backlog(no_samples(channels)), Backlog(no_samples(channels))
        none = np.zeros(0, np.float32)
        add_energies(none, none, 1, 1, *np.zeros((2, 0, 3)))  # loaded now, or it would stall a live stream

    def add(self, before: Array, after: Array) -> None:
        self._before.add(before)
        self._after.add(after)
        if len(self._before) >= _BATCH:
            self._measure(_OFFSET_FRAMES * self._frame)

    def finish(self) -> None:
        self._measure(_OFFSET_FRAMES * self._frame)
        self._measure(max(len(self._before), 1))

    def _measure(self, stretch: int) -> None:
        """As many whole stretches of this length as are waiting."""
        if not (count := len(self._before) // stretch * stretch):
            return
        whole, slow = np.zeros((2, -(-count // self._frame), 3))
        # Only the first stretch spans two long blocks, so the rest need not be copied.
        for start, end in (0, stretch), (stretch, count):
            first = start // self._frame
            for pair in zip(self._before.take(end - start).T, self._after.take(end - start).T, strict=True):
                given, left = (np.require(each, np.float32, ["C", "W"]) for each in pair)
                add_energies(given, left, stretch, self._frame, whole[first:], slow[first:])
        scales = np.array([1, self._depth**2, self._depth])
        self._listener(Energies(*(whole / scales).T), Energies(*((whole - slow) / scales).T))
