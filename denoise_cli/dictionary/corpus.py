"""Drawing a fixed number of training frames from a corpus of any size, rate and level."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from ..arrays import Array
from ..spectral.grid import FULL_RATE, Grid
from ..spectral.stft import Analysis, audible, power_of

# Speech frames this far under the loud ones near them are pauses, and would teach the room's noise.
_PAUSE_DB = 25

# Given one channel's rate, a function from its next samples to (frames, the energy of each).
Framer = Callable[[int], Callable[[Array], tuple[Array, Array]]]


def spectral_frames(grid: Grid, top_rate: int) -> Framer:
    def begin(rate: int) -> Callable[[Array], tuple[Array, Array]]:
        analysis, bins = Analysis(grid.framing, rate), grid.framing.bins(min(rate, top_rate, FULL_RATE))

        def frames(samples: Array) -> tuple[Array, Array]:
            power = power_of(analysis(samples))[:, :bins]
            observed = grid.observed(power[audible(power)])
            return observed, observed.sum(axis=1) ** (2 / grid.exponent)

        return frames

    return begin


def waveform_frames(length: int, target_rate: int, emphasis: float) -> Framer:
    """Frames at every sixteenth of their length, so that even a short corpus shows each sound at many phases."""

    def begin(rate: int) -> Callable[[Array], tuple[Array, Array]]:
        resampler = soxr.ResampleStream(rate, target_rate, 1)

        def frames(samples: Array) -> tuple[Array, Array]:
            samples = resampler.resample_chunk(np.ascontiguousarray(samples, np.float32))
            if len(samples) <= length:
                return np.empty((0, length)), np.empty(0)
            cut = sliding_window_view(samples[1:] - np.float32(emphasis) * samples[:-1], length)[:: length // 16]
            return cut, np.einsum("ik,ik->i", cut, cut)

        return frames

    return begin


def active_frames(blocks: Iterable[Array], rate: int, channels: int, framer: Framer, role: str) -> Iterator[Array]:
    """The frames worth learning from, in blocks of a recording several seconds long."""
    cutters = [framer(rate) for _ in range(channels)]
    for block in blocks:
        for cut, samples in zip(cutters, block.T, strict=True):
            frames, energy = cut(samples)
            if len(frames):
                pause = np.quantile(energy, 0.95) * 10 ** (-_PAUSE_DB / 10) if role == "speech" else 0
                yield frames[energy > max(pause, 1e-20)]


def draw(batches: Iterable[Array], count: int, rng: Generator) -> Array:
    """Up to `count` rows, each as likely as any other: reservoir sampling."""
    kept, seen = np.empty((0, 0), np.float32), 0
    for batch in batches:
        if not seen:
            kept = np.empty((count, batch.shape[1]), np.float32)
        arrival = seen + np.arange(len(batch))
        slots = np.where(arrival < count, arrival, rng.integers(arrival + 1))
        kept[slots[slots < count]] = batch[slots < count]
        seen += len(batch)
    return kept[:seen]
