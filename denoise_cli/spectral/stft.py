"""The streaming short-time Fourier transform of one channel, and its inverse."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..kernels.frames import cut_frames, find_audible, measure_power, overlap_add

# A frame under -200 dBFS is silence. Below this, float32 ratios of powers would lose their range.
_SILENT_POWER = 1e-19
# NumPy transforms this many rows at once, and any left over singly, which on Arm rounds differently.
_FFT_ROWS = 4


@cache
def _fast_size(limit: int) -> int:
    """The largest size up to `limit` without a prime factor over 11."""
    return next(size for size in range(limit, 0, -1) if (2 * 3 * 5 * 7 * 11) ** 16 % size == 0)


@dataclass(frozen=True)
class Framing:
    """Square-root Hann frames of `overlap` hops, zero-padded to `fft_ms`.

    Bin k lies at k / fft_ms kHz at every rate: exactly at multiples of 8 kHz, and within 0.3% at
    multiples of 11,025 Hz.
    """

    hop_ms: float = 16
    overlap: int = 2
    fft_ms: float = 32

    def size(self, rate: int) -> int:
        return 2 * _fast_size(int(rate * self.fft_ms / 2000 + 1e-6))

    def hop(self, rate: int) -> int:
        return min(int(rate * self.hop_ms / 1000 + 1e-6), self.size(rate) // self.overlap)

    def bins(self, rate: int) -> int:
        return self.size(rate) // 2 + 1


class Frames(NamedTuple):
    """Consecutive frames of one channel, a row each."""

    spectra: Array
    power: Array
    pair: Array | None = None  # frames × 2 × bins: both channels' spectra, for a method that `hears_pairs`

    @classmethod
    def of(cls, spectra: Array, pair: Array | None = None) -> "Frames":
        return cls(spectra, power_of(spectra), pair)

    @classmethod
    def silent(cls, count: int, bins: int) -> "Frames":
        return cls(np.zeros((count, bins), np.complex64), np.zeros((count, bins), np.float32))

    def rows(self, chosen: slice | Array) -> "Frames":
        return Frames(self.spectra[chosen], self.power[chosen], None if self.pair is None else self.pair[chosen])

    def below(self, bins: int) -> "Frames":
        return Frames(self.spectra[:, :bins], np.ascontiguousarray(self.power[:, :bins]))


@cache
def window(length: int) -> Array:
    return np.sin(np.pi * (np.arange(length) + 0.5) / length).astype(np.float32)


class Analysis:
    """Samples in, a spectrum out for each whole hop. The stream is taken to start with silence."""

    def __init__(self, framing: Framing, rate: int) -> None:
        self._hop, self._size = framing.hop(rate), framing.size(rate)
        self._window = window(self._hop * framing.overlap)
        self._shared = len(self._window) - self._hop
        self._waiting = np.zeros(self._shared, np.float32)

    def __call__(self, samples: Array) -> Array:
        samples = np.concatenate((self._waiting, samples), dtype=np.float32)
        count = (len(samples) - self._shared) // self._hop
        self._waiting = samples[count * self._hop :]
        if not count:  # common in a live stream, where even an empty FFT's time counts
            return np.empty((0, self._size // 2 + 1), np.complex64)
        frames = np.empty((count + -count % _FFT_ROWS, self._size), np.float32)
        frames[count:] = frames[:, len(self._window) :] = 0
        cut_frames(samples, self._window, self._hop, frames[:count])
        # NumPy's default scaling takes a float64 path, at twice the time.
        return np.fft.rfft(frames, norm="ortho")[:count]


class Synthesis:
    """Spectra in, a hop of samples out for each: the analysed stream, `overlap - 1` hops late."""

    def __init__(self, framing: Framing, rate: int) -> None:
        self._hop = framing.hop(rate)
        self._window = window(self._hop * framing.overlap) * np.float32(2 / framing.overlap)
        self._unfinished = np.zeros(len(self._window) - self._hop, np.float32)

    def __call__(self, spectra: Array) -> Array:
        finished = len(spectra) * self._hop
        samples = np.zeros(finished + len(self._unfinished), np.float32)
        samples[: len(self._unfinished)] = self._unfinished
        lacking = -len(spectra) % _FFT_ROWS
        padded = np.concatenate((spectra, np.zeros((lacking, spectra.shape[1]), spectra.dtype))) if lacking else spectra
        overlap_add(np.fft.irfft(padded, norm="ortho")[: len(spectra)], self._window, self._hop, samples)
        self._unfinished = samples[finished:]
        return samples[:finished]


def power_of(spectra: Array) -> Array:
    rows = spectra.reshape(-1, spectra.shape[-1])
    measure_power(rows, power := np.empty(rows.shape, np.float32))
    return power.reshape(spectra.shape)


def audible(power: Array) -> Array:
    """Which frames are not digital silence."""
    find_audible(np.ascontiguousarray(power), _SILENT_POWER, result := np.empty(len(power), bool))
    return result
