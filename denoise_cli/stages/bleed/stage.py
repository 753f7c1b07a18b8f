"""The bleed in each microphone.

A filter predicts it from the speaker's own microphone, which spares whoever talks at the same time. What the filter
misses, in the treble or because heads move, is turned down wherever it would be most of a microphone's sound.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ...arrays import Array, Backlog, LeadIn
from ...kernels.bleed import subtract_leftover
from ...spectral.stft import Analysis, Framing, Synthesis, power_of
from ..base import Replay, Signal, WholeStage, no_samples
from .owners import NOBODY, Owners
from .paths import LINEAR_BINS, TAPS, Paths, ringing_of

_FRAMING = Framing(hop_ms=32, overlap=4, fft_ms=128)
_SEGMENT, _BATCH = 16, 8  # frames that have one owner, and segments between updates of the filters
_REHEARSED = 24  # segments of each speaker that are learnt before the start
# How many times the leftover is subtracted, by how many times more than it a frame holds: the rest is its own speaker.
_EXCESS, _OVERESTIMATE, _FLOOR = (2, 6), (4, 0.5), 0.05


class _Segments:
    """Cuts blocks of samples into spectra of (bins, microphones, `_SEGMENT` frames)."""

    def __init__(self, signal: Signal) -> None:
        self._analyses = [Analysis(_FRAMING, signal.rate) for _ in range(signal.channels)]
        self._waiting, self._length = Backlog(no_samples(signal.channels)), _SEGMENT * _FRAMING.hop(signal.rate)

    def __call__(self, block: Array) -> Iterator[Array]:
        self._waiting.add(block)
        while len(self._waiting) >= self._length:
            columns = self._waiting.take(self._length).T
            yield np.stack([analyse(each).T for analyse, each in zip(self._analyses, columns, strict=True)], axis=1)

    def in_batches(self, blocks: Iterable[Array]) -> Iterator[Array]:
        """A whole recording, with enough silence after it to end its last frame."""
        batch: list[Array] = []
        for block in blocks:
            for segment in self(block):
                batch.append(segment)
                if len(batch) == _BATCH:
                    yield np.concatenate(batch, axis=2)
                    batch = []
        yield np.concatenate([*batch, *self(np.zeros((2 * self._length, len(self._analyses)), np.float32))], axis=2)


class Bleed(WholeStage):
    """Takes a column for each microphone, and gives out the bleed in it: exact zeros where there is none."""

    def __init__(self, signal: Signal) -> None:
        super().__init__(signal)
        self._segments, self._listener, self._length = _Segments(signal), Owners(signal.channels), 0
        self.owned = np.zeros(signal.channels, int)
        """How many segments each microphone's speaker has alone, once it plays."""
        self.sharing = np.zeros((signal.channels, signal.channels), bool)
        """Which pairs of microphones share any sound, once it plays."""

    def listen(self, block: Array) -> None:
        self._length += len(block)
        for segment in self._segments(block):
            self._listener.add(segment)

    def play(self, replay: Replay) -> Iterator[Array]:
        owners, self.sharing = self._listener.decide()
        self.owned = np.bincount(owners[owners != NOBODY], minlength=self.output.channels)
        paths = {int(speaker): Paths(self.sharing[speaker]) for speaker in np.flatnonzero(self.owned)}
        if not paths:
            yield from map(np.zeros_like, replay())
            return
        # Each speaker's first words would otherwise come before anything was known of their paths.
        first = np.full_like(owners, NOBODY)
        for speaker in paths:
            first[np.flatnonzero(owners == speaker)[:_REHEARSED]] = speaker
        remover = _Remover(paths)
        for spectra, owned in self._batches(replay, first[: np.flatnonzero(first != NOBODY)[-1] + 1], to_the_end=False):
            if (owned != NOBODY).any():
                remover(spectra, owned)
            yield no_samples(self.output.channels)
        remover, left = _Remover(paths), self._length
        syntheses = [Synthesis(_FRAMING, self.output.rate) for _ in range(self.output.channels)]
        lead_in = LeadIn((_FRAMING.overlap - 1) * _FRAMING.hop(self.output.rate))
        for spectra, owned in self._batches(replay, owners, to_the_end=True):
            bleeds = remover(spectra, owned)
            columns = [synthesise(each) for synthesise, each in zip(syntheses, bleeds, strict=True)]
            block = lead_in.dropped_from(np.stack(columns, axis=1))[:left]
            left -= len(block)
            yield block

    def _batches(self, replay: Replay, owners: Array, to_the_end: bool) -> Iterator[tuple[Array, Array]]:
        for spectra in _Segments(self.output).in_batches(replay()):
            owned, owners = np.split(owners, [spectra.shape[2] // _SEGMENT])
            yield spectra, owned
            if not (len(owners) or to_the_end):
                return


class _Remover:
    """Takes each batch of spectra with its segments' owners, and returns its bleed as (microphones, frames, bins)."""

    def __init__(self, paths: dict[int, Paths]) -> None:
        self._paths = paths
        self._pasts: dict[str, Array] = {}

    def __call__(self, spectra: Array, owners: Array) -> Array:
        alone = [(int(owner), at * _SEGMENT) for at, owner in enumerate(owners) if owner != NOBODY]
        heard = self._with_past("heard", spectra[:LINEAR_BINS])
        for speaker, at in alone:
            own = heard[:, speaker, at : at + _SEGMENT + TAPS - 1]
            self._paths[speaker].learn(own, spectra[..., at : at + _SEGMENT])
        for speaker in {speaker for speaker, _ in alone}:
            self._paths[speaker].solve()
        # A speaker's microphone holds the others' bleed too, so the second prediction is from cleaner ones.
        cleaner = self._cancelled(spectra[:LINEAR_BINS], heard)
        cleaner = self._cancelled(spectra[:LINEAR_BINS], self._with_past("cleaner", cleaner))
        cleaned = np.concatenate((cleaner, spectra[LINEAR_BINS:]))
        powers = power_of(cleaned)
        ringing = ringing_of(self._with_past("powers", powers))
        for speaker, at in alone:
            self._paths[speaker].learn_leftover(
                ringing[:, speaker, at : at + _SEGMENT], powers[..., at : at + _SEGMENT]
            )
        shares = np.stack([paths.leftover_shares(len(spectra)) for paths in self._paths.values()], axis=2)
        return _bleeds(spectra, cleaned, powers, shares @ ringing[:, list(self._paths)])

    def _with_past(self, name: str, frames: Array) -> Array:
        past = self._pasts.get(name, np.zeros_like(frames[..., : TAPS - 1]))
        self._pasts[name] = frames[..., 1 - TAPS :].copy()
        return np.concatenate((past, frames), axis=2)

    def _cancelled(self, spectra: Array, speakers: Array) -> Array:
        """A prediction that would add sound is not used: music that was edited into one track has no bleed."""
        cleaned = spectra - sum(paths.predicted(speakers[:, speaker]) for speaker, paths in self._paths.items())
        before, after = (power_of(each).sum(axis=0) for each in (spectra, cleaned))
        return np.where(after <= 1.2 * before, cleaned, spectra)


def _bleeds(spectra: Array, cleaned: Array, powers: Array, leftover: Array) -> Array:
    excess = powers[:LINEAR_BINS].sum(axis=0) / (leftover[:LINEAR_BINS].sum(axis=0) + 1e-30)
    overestimate = np.interp(excess, _EXCESS, _OVERESTIMATE).astype(np.float32)
    bleeds = np.empty((*spectra.shape[1:], len(spectra)), np.complex64)
    subtract_leftover(spectra, cleaned, powers, leftover, overestimate, _FLOOR, bleeds)
    return bleeds
