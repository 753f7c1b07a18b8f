"""The steps of mt-bcs on either side of the RVM. Spectra come as pairs of floats, real and imaginary."""

from typing import Any

import numpy as np

from ..arrays import Array
from .jit import kernel
from .linear import total
from .scalar import HALF, ONE, TINY, TWO, ZERO, f32, larger, power
from .tracker import Tracker, track


@kernel
def noise_scales(floor: Tracker, frame_power: Array, s: Any, scales: Array) -> None:
    """What each bin is multiplied by so that its noise has unit variance, bin by bin or on the whole."""
    for t in range(len(frame_power)):
        now, noise = frame_power[t], floor.noise
        if total(now) > ZERO:
            track(floor, now, s)
        mean_noise, mean_power = total(noise) / f32(len(now)), total(now) / f32(len(now))
        for k in range(len(now)):
            # Past the largest SNR a bin is plainly speech, and would only use up the RVM's steps.
            level = (
                larger(noise[k], now[k] / s.largest_snr) if s.whiten else larger(mean_noise, mean_power / s.largest_snr)
            )
            scales[t, k] = np.sqrt(TWO / (s.bias * level))


@kernel
def wiener_gains(previous: Array, measured: Array, estimates: Array, spreads: Array, s: Any, gains: Array) -> None:
    """The RVM's estimate, over unit noise, as the prior SNR of a Wiener gain."""
    tasks = len(gains) // len(spreads)
    for t in range(len(gains)):
        seen, estimate, spread = measured[t], estimates[t], spreads[t // tasks]
        gain = gains[t]
        for k in range(len(previous)):
            speech = HALF * (estimate[2 * k] * estimate[2 * k] + estimate[2 * k + 1] * estimate[2 * k + 1])
            speech += s.spread * HALF * (spread[2 * k] + spread[2 * k + 1])
            previous[k] = s.alpha * previous[k] + (ONE - s.alpha) * speech
        # A sparse code leaves holes between its atoms; the envelope around each bin fills them.
        below = above = ZERO
        for k in range(len(previous)):
            gain[k] = below
            below += s.envelope_rate * (previous[k] - below)
        for k in range(len(previous) - 1, -1, -1):
            gain[k] += above
            above += s.envelope_rate * (previous[k] - above)
        for k in range(len(previous)):
            posterior = HALF * (seen[2 * k] * seen[2 * k] + seen[2 * k + 1] * seen[2 * k + 1])
            prior = previous[k] + s.envelope * gain[k] + s.prior_floor + TINY
            wiener = prior / (prior + s.oversubtraction)
            previous[k] = wiener * wiener * posterior
            gain[k] = power(wiener, s.gain_exponent)
