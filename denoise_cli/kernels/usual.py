"""The usual gain ḡ: each band's mean Wiener gain over the last seconds.

It outlines the speaker's spectrum against the noise. A peak where the voice has often been heard is
more likely to be speech than the same peak elsewhere.
"""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, aligned, zeros
from .jit import stage
from .linear import total
from .scalar import ONE, exp, f32, larger, log, power

_FIRST_GUESS, _FIRST_WEIGHT = 0.075, f32(4)  # ḡ before any sound, and the frames that this guess counts for


class UsualGain(NamedTuple):
    wiener: Array  # g of the present frame, which the method fills in
    log_snr: Array  # and the logarithm of its best guess at the SNR
    mean: Array  # ḡ
    frames: Array  # one float: frames so far


def usual_gain(bands: int) -> UsualGain:
    return UsualGain(zeros(bands), zeros(bands), aligned(np.full(bands, _FIRST_GUESS)), zeros(1))


@stage
def final_gain(state: UsualGain, settings: Any, gain: Array) -> None:
    """(ξ′ / (1 + ξ′))ⁿ, where ξ′ is the method's SNR times powers of ḡ, in the band and over all bands."""
    wiener, log_snr, mean, frames = state
    rate = larger(settings.usual_rate, ONE / (frames[0] + _FIRST_WEIGHT))
    frames[0] += ONE
    for k in range(len(mean)):
        mean[k] += rate * (wiener[k] - mean[k])
    overall = log(settings.refine_scale) - settings.refine_overall * log(total(mean) / f32(len(mean)))
    for k in range(len(mean)):
        refined = log_snr[k] + settings.refine_usual * log(mean[k]) + overall
        gain[k] = power(ONE + exp(-refined), -settings.gain_exponent)
