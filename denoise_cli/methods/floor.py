"""The noise floor that several methods track: its settings and its first estimate."""

import numpy as np

from ..arrays import Array
from .settings import Record, Setting

SEED = {
    "seed_quantile": Setting(0.00868, 0.0, 1.0, "How far up the opening second's levels the first noise floor lies"),
    "seed_bias": Setting(3.88, 0.1, 10.0, "Scales the first noise floor"),
}
TRACKER = {
    "tracker_rise": Setting(0.02, 0.001, 0.5, "How fast the noise floor rises to a louder noise, per frame"),
    "tracker_rate": Setting(0.0727, 0.0, 1.0, "How far the noise floor moves to a frame without speech"),
    "tracker_smoothing": Setting(0.266, 0.0, 0.99, "Smoothing of the spectrum that is tested for speech"),
    "tracker_threshold": Setting(2.91, 1.0, 20.0, "Power over the floor at which speech is as likely as not"),
    "tracker_slope": Setting(0.644, 0.1, 10.0, "Steepness of that test"),
    "tracker_patience": Setting(0.876, 0.0, 1.0, "Recent share of speech above which the floor starts to rise"),
} | SEED

_SPAN = 4  # frames averaged, so that a quantile measures the level and not its chance dips


def _without_lead_in(levels: Array) -> Array:
    """Many recordings fade in, or open with a moment of near silence, which would pass for their noise floor.

    A pause before clean speech is as quiet, but no steady noise follows it.
    """
    later = levels[len(levels) // 3 :]
    least = later.min(axis=0)
    if np.count_nonzero(4 * levels.min(axis=0) < least) < 0.75 * len(least):
        return levels
    return later if np.mean(10 * least > np.median(later, axis=0)) > 0.4 else levels


def seed_floor(power: Array, settings: Record) -> Array:
    """The quiet end of each band's levels, which is noise even if speech starts at once."""
    span = min(_SPAN, len(power))
    means = sum(power[i : len(power) - span + 1 + i] for i in range(span)) / np.float32(span)
    ordered = np.sort(_without_lead_in(np.asarray(means)), axis=0)
    floor: Array = ordered[round(settings.seed_quantile * (len(ordered) - 1))] * settings.seed_bias
    return floor


def floored(power: Array) -> Array:
    """No bin more than 100 dB under its frame, so that ratios stay finite on tones and upsampled audio."""
    raised: Array = np.maximum(power, np.float32(1e-10) * power.max(axis=1, keepdims=True))
    return raised
