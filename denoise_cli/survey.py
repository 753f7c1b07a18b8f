"""What a recording's own samples show of its past: clipping, and channels that carry nothing."""

import numpy as np

from .arrays import Array

_FULL_SCALE = 0.999
_OVERSHOOT = 1.5  # a codec's ripple on clipped peaks stays under this; float audio past it had no ceiling at 1
_FRAME_SECONDS = 0.1
_LOUD_FRAMES = 3  # a channel is as loud as its third loudest frame, since a click can touch two
_FAINT_DB, _INAUDIBLE_DB, _STEADY_DB = 20, 45, 3

_OCTAVE = 192  # bins of amplitude, each 0.36% wide
_LOWEST_OCTAVE, _BINS = -24, 48 * _OCTAVE
_WIDTHS = (2, 6)  # of a pile, in bins: exact, or smeared by dither or resampling
_BENEATH = 40  # bins that a pile is compared with; they hold several steps of µ-law
_PILE_RATIO = 3  # the crest of a sine wave reaches 2.4
_CLEAR_OF_OFFSET = 1.1  # times the mean; the pauses of a recording with an offset pile up there
_LEAST_CLIPPED = 6  # samples; normalising puts one or two at full scale


class Survey:
    """Takes blocks of (frames, channels) in constant memory. The findings do not depend on the blocks' sizes."""

    def __init__(self, rate: int, channels: int) -> None:
        self._sides = [(Amplitudes(1), Amplitudes(-1)) for _ in range(channels)]
        self._frame, self._length = round(_FRAME_SECONDS * rate), 0
        self._waiting = np.zeros((channels, 0), np.float32)
        self._loudest = np.zeros((channels, 0))
        self._log_powers, self._sounding = np.zeros(channels), np.zeros(channels, int)

    def add(self, block: Array) -> None:
        self._length += len(block)
        rows = np.ascontiguousarray(block.T, np.float32)
        for sides, row in zip(self._sides, rows, strict=True):
            for side in sides:
                side.add(row)
        if len(rows) > 1:
            self._add_frames(np.concatenate((self._waiting, rows), axis=1))

    def _add_frames(self, rows: Array) -> None:
        whole = rows.shape[1] // self._frame
        frames = rows[:, : whole * self._frame].reshape(len(rows), whole, self._frame)
        self._waiting = rows[:, whole * self._frame :]
        frames -= np.einsum("cfk->cf", frames)[..., None] / self._frame  # a dead input often rests off zero
        powers = np.vecdot(frames, frames)
        self._log_powers += np.log(np.where(powers > 0, powers, 1)).sum(axis=1, dtype=float)
        self._sounding += np.count_nonzero(powers, axis=1)
        self._loudest = np.sort(np.concatenate((self._loudest, powers), axis=1))[:, -_LOUD_FRAMES:]

    def dead_channels(self) -> list[int]:
        """Counted from 0: those far under the loudest, or well under it with only a steady hiss or hum."""
        if self._loudest.shape[1] < _LOUD_FRAMES:  # one channel, or too short to judge by level
            silent = [number for number, sides in enumerate(self._sides) if not any(side.peak for side in sides)]
            return silent if len(silent) < len(self._sides) else []
        loud, usual = self._loudest[:, 0], np.exp(self._log_powers / np.maximum(self._sounding, 1))
        margin = np.where(loud <= usual * 10 ** (_STEADY_DB / 10), _FAINT_DB, _INAUDIBLE_DB)
        return [int(each) for each in np.flatnonzero(loud < loud.max() * 10 ** (-margin / 10))]

    def clipped_share(self) -> float:
        """Of the live channels' samples, from 0 to 1: those at full scale, or piled up at a lower ceiling."""
        dead = self.dead_channels()
        live = [sides for number, sides in enumerate(self._sides) if number not in dead]
        return sum(side.clipped() for sides in live for side in sides) / max(len(live) * self._length, 1)


class Amplitudes:
    """A histogram of one channel on one side of zero. Only the octave under its peak matters, which keeps it cheap."""

    def __init__(self, sign: int = 1) -> None:
        self._sign, self.peak, self._at_full_scale = sign, 0.0, 0
        self._counts, self._sum, self._length = np.zeros(_BINS, int), 0.0, 0

    def add(self, samples: Array) -> None:
        self._sum, self._length = self._sum + self._sign * float(np.einsum("k->", samples)), self._length + len(samples)
        highest = float(samples.max(initial=0) if self._sign > 0 else -samples.min(initial=0))
        self.peak = max(self.peak, highest)
        if highest > (least := min(self.peak, _FULL_SCALE) / 2):
            high = np.abs(samples[samples > least if self._sign > 0 else samples < -least])
            self._at_full_scale += int(np.count_nonzero(high >= _FULL_SCALE))
            np.add.at(self._counts, _bin(high), 1)

    def clipped(self) -> int:
        return self._clipping()[0]

    def ceiling(self) -> float | None:
        """The amplitude from which samples count as clipped, if any do."""
        count, level = self._clipping()
        return level if count else None

    def _clipping(self) -> tuple[int, float]:
        top = int(_bin(np.array(self.peak or 1, np.float32)))
        first = max(top - _OCTAVE, 0) + 2
        piled, at = _pile(self._counts[first : top + 1])
        level = 2 ** ((first + at) / _OCTAVE + _LOWEST_OCTAVE)
        if level * self._length < _CLEAR_OF_OFFSET * self._sum:
            piled = 0
        full = self._at_full_scale if self.peak < _OVERSHOOT else 0
        if full > piled:
            return full if full >= _LEAST_CLIPPED else 0, _FULL_SCALE
        return piled, level


def _bin(sizes: Array) -> Array:
    bins: Array = np.minimum(np.maximum((np.log2(sizes) - _LOWEST_OCTAVE) * _OCTAVE, 0), _BINS - 1).astype(int)
    return bins


def _pile(counts: Array) -> tuple[int, int]:
    """The samples from a pile up, and its bin. Unclipped sound grows rarer with amplitude; a ceiling gathers it."""
    above = np.concatenate((counts[::-1].cumsum()[::-1], np.zeros(max(_WIDTHS), int)))
    for width in _WIDTHS:
        sums, start = above[: len(counts)] - above[width : width + len(counts)], _BENEATH + width - 1
        # A pile holds at least as much as all that lies above it.
        large = (sums >= _LEAST_CLIPPED) & (2 * sums >= above[: len(counts)])
        for at in start + large[start:].nonzero()[0][::-1]:
            beneath = sums[at - start : at - width + 1].max()
            if beneath and sums[at] > _PILE_RATIO * beneath + 2 and sums[at] == sums[at : at + width].max():
                return int(above[at]), int(at)
    return 0, 0
