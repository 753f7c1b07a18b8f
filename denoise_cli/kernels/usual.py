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

FIRST_GUESS, FIRST_WEIGHT = 0.075, f32(4)  # ḡ before any sound, and the frames that this guess counts for


class UsualGain(NamedTuple):
    wiener: Array  # g of the present frame, which the method fills in
    log_snr: Array  # and the logarithm of its best guess at the SNR
    contour: Array  # the logarithm of a fixed factor for each band
    mean: Array  # ḡ
    frames: Array  # one float: frames so far


def usual_gain(contour: Array) -> UsualGain:
    bands = len(contour)
    return UsualGain(zeros(bands), zeros(bands), aligned(contour), aligned(np.full(bands, FIRST_GUESS)), zeros(1))


@stage
def final_gain(state: UsualGain, settings: Any, gain: Array) -> None:
    """(ξ′ / (1 + ξ′))ⁿ, where ξ′ is the method's SNR times the contour and powers of ḡ, in the band and over all."""
    wiener, log_snr, contour, mean, frames = state
    rate = larger(settings.usual_rate, ONE / (frames[0] + FIRST_WEIGHT))
    frames[0] += ONE
    for k in range(len(mean)):
        mean[k] += rate * (wiener[k] - mean[k])
    overall = log(settings.refine_scale) - settings.refine_overall * log(total(mean) / f32(len(mean)))
    for k in range(len(mean)):
        refined = log_snr[k] + contour[k] + settings.refine_usual * log(mean[k]) + overall
        gain[k] = power(ONE + exp(-refined), -settings.gain_exponent)
