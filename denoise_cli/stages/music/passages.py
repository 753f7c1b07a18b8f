"""Which steps belong to music that plays by itself.

The future is judged by the detector, from the input. The past is judged by the method too: what it kept shows
a voice, and what it rejected under that voice is the background that music must rise over.
"""

from collections import deque

import numpy as np

from ...arrays import Array
from .detector import MUSIC, POWER, SPEECH

# Lengths are in the detector's steps of 128 ms, and evidence is log odds summed over steps.
SHORTEST, _EVIDENCE = 26, 90
_FADE = 3  # a passage opens this long before its first note
_UNSURE_EDGE = 16  # how long the detector may take to be sure of a passage's start, or may doubt its end
_EDGE_SHARE = 0.1  # of the music's power; sound this loud at its edge belongs to it
_SINGING = 2  # a song reaches these log odds of speech
_VOICE_SHARE = 0.05  # of the input's power, that the method keeps where there is a voice
_BACKGROUND_STEPS, _LEAST_BACKGROUND = 120, 12
# In dB. Music in a room wanders by several, and stays well under the voice.
_RISE, _RISE_OVER_MUSIC, _CLEAR_RISE, _UNDER_SPEECH = 3, 9, 18, 10


class Passages:
    """With `any_level`, music need not rise over what played under the speech."""

    def __init__(self, any_level: bool) -> None:
        self._any_level, self._playing = any_level, False
        self._power, self._doubted = 0.0, 0  # of the passage that is playing
        self._voiced, self._kept = False, 0.0  # the last step, and the share of the last second
        self._background: deque[tuple[float, float, float]] = deque(maxlen=_BACKGROUND_STEPS)

    def learn(self, verdict: Array, kept: float, rejected: float) -> None:
        """Take the shares of a step's power that the method kept and rejected."""
        music, speech, power = verdict.tolist()
        self._voiced = kept > _VOICE_SHARE and speech > 0
        self._kept += (kept - self._kept) / 8
        if self._voiced and speech > _SINGING and not (self._playing or self._any_level):
            self._background.append((music, kept * power, rejected * power))

    def is_music(self, verdicts: Array) -> bool:
        """Decide on the next step, from its verdict and those after it."""
        if self._playing:
            self._playing = self._goes_on(verdicts)
        elif not self._voiced and verdicts[_UNSURE_EDGE:, MUSIC].max() > 0:
            self._playing = self._begins(verdicts)
        return self._playing

    def _begins(self, verdicts: Array) -> bool:
        alone = _before_speech(verdicts)
        heard = np.flatnonzero(alone[:, MUSIC] > 0)
        # An intro often opens with a beat or a drone, which only what follows shows to be music.
        builds_up = not self._background and len(heard) and heard[-1] == len(verdicts) - 1
        if not (builds_up or len(heard) >= SHORTEST) or alone[heard[0] :, MUSIC].cumsum().max() < _EVIDENCE:
            return False
        if self._kept > 4 * _VOICE_SHARE and verdicts[:SHORTEST, SPEECH].mean() > -_SINGING:
            return False
        self._power, self._doubted = float(alone[heard, POWER].mean()), 0
        has_begun = heard[0] <= _FADE or alone[_FADE, POWER] > _EDGE_SHARE * self._power
        return bool(has_begun) and self._stands_out(self._power)

    def _goes_on(self, verdicts: Array) -> bool:
        music_next, speech_next, _ = verdicts[:_UNSURE_EDGE].mean(axis=0)
        if self._voiced and speech_next > (_SINGING if music_next > 2 * _SINGING else 0):
            return False
        music, power = verdicts[0, MUSIC], verdicts[0, POWER]
        if music > 0 or _before_speech(verdicts)[:, MUSIC].cumsum().max(initial=0) > 0:
            self._power, self._doubted = 0.95 * self._power + 0.05 * power, 0
            return not self._is_background(self._power)
        self._doubted += 1
        return bool(self._doubted < _UNSURE_EDGE and music > -3 and power > _EDGE_SHARE * self._power)

    def _stands_out(self, power: float) -> bool:
        if len(self._background) < _LEAST_BACKGROUND:
            return True
        music, speech, rejected = np.array(self._background).T
        rise = _decibels(power, np.median(rejected))
        as_loud_as_speech = _decibels(speech.mean(), power) < _UNDER_SPEECH
        return rise > _CLEAR_RISE or (as_loud_as_speech and rise > (_RISE_OVER_MUSIC if music.mean() > -1 else _RISE))

    def _is_background(self, power: float) -> bool:
        """A passage has sunk back to the music that played under the speech."""
        if len(self._background) < _LEAST_BACKGROUND:
            return False
        music, _, rejected = np.array(self._background).T
        return bool(music.mean() > -1) and _decibels(power, np.median(rejected)) < _RISE


def _before_speech(verdicts: Array) -> Array:
    """Up to where half a second sounds like speech."""
    speaking = np.flatnonzero(np.correlate(verdicts[:, SPEECH], np.ones(4) / 4, "valid") > _SINGING)
    return verdicts[: speaking[0] + 1] if len(speaking) else verdicts


def _decibels(power: float, other: float) -> float:
    return float(10 * np.log10((power + 1e-30) / (other + 1e-30)))
