"""What can be said of a recording from its denoising alone, to find the bad ones in a large batch."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array, Backlog
from ..options import Options
from ..spans import Span
from ..stages.base import no_samples
from ..stages.energies import Energies, EnergyMeter
from ..stages.speech_check import SpeechFinder
from ..survey import Survey
from .removed import RemovedSounds, note_on
from .result import Result

NO_SPEECH = "no speech was found in it"
_BATCH = 1 << 16  # samples; live blocks are gathered, or the calls would cost more than the sums
_WIDEST_DB = 60  # float32 sums cannot show a larger ratio
_MOST_NOISE = 5  # times what was removed of a frame
_REMOVING_DEPTH = 0.5  # a sound that falls by 6 dB or less is still plainly there


class Triage:
    """Hears a recording before and after cleaning. `music` lists the music that was kept, and may still grow."""

    def __init__(self, rate: int, channels: int, options: Options, music: Sequence[Span] = ()) -> None:
        self._rate, self._depth, self._kept, self._music = rate, options.depth, options.keep, music
        self._start, self._declipping = options.preview[0] if options.preview else 0, options.declip
        self._before, self._after = Backlog(no_samples(channels)), Backlog(no_samples(channels))
        self._survey, self._speech = Survey(rate, channels), SpeechFinder()
        self._meter = EnergyMeter(rate, channels, self._depth, self._add_frames)
        self._removed = RemovedSounds(self._meter.frame_seconds, self._start)
        self.samples_heard = self._frames = 0
        self._energy_before = self._energy_after = self._speech_and_noise = self._noise = 0.0

    def add(self, before: Array, after: Array) -> None:
        self.samples_heard += len(before)
        self._before.add(before)
        self._after.add(after)
        if len(self._before) >= _BATCH:
            self._measure()

    def _measure(self) -> None:
        before, after = self._before.take(len(self._before)), self._after.take(len(self._after))
        self._survey.add(before)
        self._energy_before += float(np.vdot(before, before))
        self._energy_after += float(np.vdot(after, after))
        if self._depth:
            self._meter.add(before, after)

    def _add_frames(self, whole: Energies, voice: Energies) -> None:
        """What was put back says nothing of speech or noise. But a span of the user's may well hold speech."""
        music = self._within(self._music, len(whole.given))
        judged = ~(music | self._within(self._kept, len(music)))
        self._frames += len(music)
        self._speech.add(Energies(*np.where(music, 0, voice)))
        self._removed.add(np.where(judged, voice.left, 0), np.where(judged, voice.removed, 0))
        self._speech_and_noise += whole.given[judged].sum()
        # The product also counts the noise that stays under the speech. Unbounded, it would turn a gain of 0.99
        # on clean speech into an SNR of 20 dB, and one of 1.01 would hide as much noise.
        self._noise += whole.shared.clip(whole.removed, _MOST_NOISE * whole.removed)[judged].sum()

    def _within(self, spans: Sequence[Span], count: int) -> Array:
        """Which of the next frames lie in a span."""
        middles = self._start + (self._frames + np.arange(count) + 0.5) * self._meter.frame_seconds
        inside = np.zeros(count, bool)
        for start, end in spans:
            if start <= middles[-1] and end >= middles[0]:
                inside |= (middles >= start) & (middles < end)
        return inside

    def _finish(self) -> None:
        self._measure()
        self._meter.finish()

    def estimates(self) -> tuple[float | None, float | None]:
        """The SNR and the share of speech. Like all that follows, these are asked for once the recording has ended."""
        self._finish()
        snr = _decibels(self._speech_and_noise - self._noise, self._noise) if self._speech_and_noise else None
        return snr, round(self._speech.share(), 3) if self._depth else None

    def was_clipped(self) -> bool:
        return self._survey.clipped_share() > 0

    def report(self, result: Result) -> None:
        """The figures are those of a file's first track."""
        self._finish()
        speechless = self._depth > 0 and self._speech.found_none()
        spans = [] if speechless or self._depth <= _REMOVING_DEPTH else self._removed_spans()
        if result.removed_db is None:
            result.removed_db = _decibels(self._energy_before, self._energy_after) if self._energy_before else 0.0
            result.removed_spans = [list(span) for span in spans]
        if speechless:
            result.notes.append(NO_SPEECH)
        if spans:
            result.notes.append(note_on(spans))
        result.notes += [f"channel {number + 1} is dead" for number in self._survey.dead_channels()]
        if clipped := self._survey.clipped_share():
            percent = np.format_float_positional(100 * clipped, 2, fractional=False, trim="-")
            advice = "" if self._declipping else ", which --declip repairs"
            result.notes.append(f"it was clipped in {percent}% of its samples{advice}")

    def _removed_spans(self) -> list[Span]:
        last = round(self._start + self.samples_heard / self._rate, 6)
        return [(max(start, self._start), min(end, last)) for start, end in self._removed.spans()]


def _decibels(power: float, other: float) -> float:
    least = max(power, other) * 10 ** (-_WIDEST_DB / 10)
    return round(float(10 * np.log10(max(power, least) / max(other, least))), 2) + 0.0
