"""A full-band network that hears about 9 s at once, both ways in time, and filters each bin with its neighbours.

The recording is cut into pieces, which are denoised alone, with a margin either side, and cross-faded.
It keeps every clear voice unless asked for the main one, and takes a tone of perfectly steady pitch for a machine.
"""

from collections import deque
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Array, Backlog, joined, zeros
from ..kernels.studio import LOW_BINS, VOICE_BINS
from ..spectral.stft import Frames, audible, power_of
from .base import Estimator, Method, Setup
from .settings import STRENGTH
from .studio_network import Network, empty_memory, voice_power
from .studio_stereo import are_alike, merged

PIECE, MARGIN = 512, 32  # frames
_PAUSE = 12  # frames of digital silence that end a piece: longer than a lost packet or a closed stop consonant
_MEMORY = 96  # frames from before such a pause that the next piece hears first
SAMPLE_FRAMES = 64  # frames of the noise sample that every piece hears first
_SETTLING = 192  # frames that the network needs to be sure that a sound is noise alone
_NO_VOICE = 0.05  # it then keeps less than this share of the power
_LONGEST = SAMPLE_FRAMES + _MEMORY + PIECE + 2 * MARGIN


class _Piece(NamedTuple):
    heard: Array  # frames × channels × bins: one channel's spectra, or those of a pair that is alike
    remembered: int  # its first frames, from before a pause, which need no filters
    sample: Frames | None

    def equals(self, other: "_Piece") -> bool:
        return self.sample is other.sample and self.remembered == other.remembered and _same(self.heard, other.heard)


def _same(spectra: Array, others: Array) -> bool:
    return np.array_equal(spectra[-1], others[-1]) and np.array_equal(spectra.view(np.int64), others.view(np.int64))


_Work = Callable[[], Array]  # waits for a piece's filters


class Studio(Method):
    table = STRENGTH
    teachable = hears_distance = hears_pairs = True
    task_frames = PIECE
    lookahead = PIECE + 2 * MARGIN + _PAUSE
    pause = _PAUSE
    opening = 0
    filter_type = np.complex64
    max_reduction = 60.0

    def prepare(self, rate: int) -> None:
        self.tapped = min(self.framing.bins(rate), LOW_BINS)
        self._begun: list[tuple[_Piece, _Work]] = []

    def start(self, setup: Setup) -> Estimator:
        return _Pieces(self, setup)

    def submit(self, piece: _Piece, setup: Setup) -> _Work:
        """Start on a piece, unless another channel has: it may be one of a pair, or hold the same signal."""
        for begun, work in self._begun:
            if begun.equals(piece):
                return work
        if setup.side is not None and piece.heard.shape[1] == 2 and not _is_a_pair(piece.heard):
            return self.submit(piece._replace(heard=piece.heard[:, setup.side, None]), setup)
        network = Network(False, setup.dry, setup.main_voice, piece.heard.shape[2], _LONGEST)
        denoise = partial(_filters, network, float(self.settings.strength))
        self._begun.append((piece, cache(partial(next, iter(setup.spread(denoise, [piece]))))))
        return self._begun[-1][1]

    def end_block(self) -> None:
        self._begun.clear()


def _is_a_pair(heard: Array) -> bool:
    """One signal twice is not, so that it gives what mono gives."""
    return not _same(heard[:, 0], heard[:, 1]) and are_alike(heard)


class _Pieces:
    """One channel. A stretch of sound is cut into pieces from its start, so the cuts do not depend on the blocks."""

    def __init__(self, method: Studio, setup: Setup) -> None:
        self._method, self._setup, self._unchanged = method, setup, method.unchanged
        self._frame_shape = 1 if setup.side is None else 2, setup.opening.spectra.shape[1]
        self._memory = self._last = self._zeros(0)  # from before a pause; the latest piece
        self._waiting = Backlog(self._memory)
        self._margin = self._memory  # the start of the next piece, which is the end of the last
        self._silent = 0  # frames at the end of those waiting, which are in no piece unless sound follows
        self._running: deque[_Work] = deque()
        self._fading, self._fading_shares = method.unchanged(0), zeros(0)  # the end of the last finished piece

    def __call__(self, frames: Frames) -> Array:
        if self._setup.side is None:
            self._waiting.add(frames.spectra[:, None])
        else:  # digital silence comes without the pair
            self._waiting.add(self._zeros(len(frames.spectra)) if frames.pair is None else frames.pair)
        sounding = np.flatnonzero(audible(frames.power))
        self._silent = len(frames.power) - 1 - sounding[-1] if len(sounding) else self._silent + len(frames.power)
        while len(self._waiting) - self._silent >= (wanted := PIECE if len(self._margin) else PIECE + MARGIN):
            self._begin(wanted)
        return joined(self._finish(self._setup.ahead) or [self._unchanged(0)])

    def flush(self) -> Array:
        if rest := len(self._waiting) - self._silent:
            self._begin(rest)
        answers = [*self._finish(0), self._fading, self._unchanged(self._silent)]
        self._memory = np.concatenate((self._last, self._waiting.take(self._silent)))[-_MEMORY:]
        self._margin, self._fading, self._silent = self._memory[:0], self._unchanged(0), 0
        return joined(answers)

    def _zeros(self, frames: int) -> Array:
        return np.zeros((frames, *self._frame_shape), np.complex64)

    def _begin(self, count: int) -> None:
        memory = self._memory[:0] if len(self._margin) else self._memory
        self._last = np.concatenate((memory, self._margin, *self._waiting.take_parts(count)))
        self._margin = self._last[-2 * MARGIN :]
        self._running.append(self._method.submit(_Piece(self._last, len(memory), self._setup.sample), self._setup))

    def _finish(self, left_running: int) -> list[Array]:
        """The filters of the oldest pieces, each faded into the one before, up to its last two margins."""
        answers = []
        while len(self._running) > left_running:
            filters, overlap = self._running.popleft()(), len(self._fading)
            inward = np.minimum(np.arange(len(filters)), np.arange(len(filters))[::-1])
            shares = (inward - MARGIN // 2).clip(1e-3, MARGIN).astype(np.float32)
            if overlap:
                earlier = self._fading_shares / (self._fading_shares + shares[:overlap])
                filters = filters.copy()  # another channel may use it too
                filters[:overlap] += earlier[:, None] * (self._fading - filters[:overlap])
            answers.append(filters[: -2 * MARGIN])
            self._fading, self._fading_shares = filters[-2 * MARGIN :].copy(), shares[-2 * MARGIN :]
        return answers


def _filters(network: Network, strength: float, piece: _Piece) -> Array:
    """The network may hear more than the piece; the filters are for the piece alone."""
    own = merged(piece.heard) if piece.heard.shape[1] == 2 else np.ascontiguousarray(piece.heard[:, 0])

    def hear(copies: int) -> Array:
        spectra = own if copies == 1 else np.tile(own, (copies, 1))
        first = copies // 2 * len(own)
        if piece.sample:
            sample = _fitted(piece.sample.spectra[-SAMPLE_FRAMES:], spectra)
            spectra, first = np.concatenate((sample, spectra)), first + len(sample)
        power = voice_power(spectra)
        boost = _quiet_boost(power)
        level = np.sqrt(np.mean(power * boost**2) + 1e-30)
        scales = (boost / level).astype(np.float32)
        return network.filters(spectra, scales, empty_memory(), strength)[first : first + len(own)]

    # A short piece with no voice in it passes for a clean recording. Repeated, it is known for noise.
    if len(own) < _SETTLING and _is_steady(power := voice_power(own)):
        filters = hear(-(-_SETTLING // len(own)))
        gains = filters[:, : own.shape[1]].real ** (1 / strength)
        if voice_power(own * gains).sum() < _NO_VOICE * power.sum():
            return filters[piece.remembered :]
    return hear(1)[piece.remembered :]


def _is_steady(power: Array) -> bool:
    """No syllable stands out by 10 dB."""
    ordered = np.sort(power)
    return bool(ordered[-1 - len(power) // 20] < 10 * ordered[len(power) // 5])


def _quiet_boost(power: Array) -> Array:
    """A slow gain that brings quiet seconds within 20 dB of the loudest, or a far voice would be taken for noise."""
    nearby = np.log(sliding_window_view(np.pad(power, 31), 63).max(axis=1) + 1e-30)
    nearby = sliding_window_view(np.pad(nearby, 15, "edge"), 31).mean(axis=1)
    boost: Array = np.sqrt((0.01 * np.exp(nearby.max() - nearby)).clip(1, 1e3))
    return boost


def _fitted(sample: Array, spectra: Array) -> Array:
    """A noise sample in the piece's bins, with its quiet moments level with the piece's."""
    bins = min(sample.shape[1], spectra.shape[1])
    own, other = (
        np.quantile(power[audible(power)][:, VOICE_BINS.start : min(bins, LOW_BINS)], 0.1, axis=0)
        for power in map(power_of, (sample, spectra))
    )
    # Speech raises some of the piece's bins, so a low quantile of the ratios is nearest the truth.
    gain = np.sqrt(np.quantile(other / (own + 1e-10 * own.max() + 1e-35), 0.3))
    return np.pad(sample[:, :bins] * np.float32(gain), ((0, 0), (0, spectra.shape[1] - bins)))
