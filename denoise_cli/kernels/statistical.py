"""The classical gains: MMSE amplitude estimation and multi-band spectral subtraction."""

from typing import Any

import numpy as np

from ..arrays import Array
from .jit import kernel, stage
from .linear import total
from .scalar import HALF, ONE, TINY, ZERO, Real, exp, f32, larger, log, smaller
from .tracker import Tracker, track


@stage
def prior_snr(previous: Real, posterior: Real, settings: Any) -> Real:
    """The decision-directed ξ, from the last frame's speech-to-noise ratio and this frame's γ."""
    return larger(
        settings.alpha * previous + (ONE - settings.alpha) * larger(posterior - ONE, ZERO), settings.prior_floor
    )


@stage
def amplitude_gain(prior: Real, posterior: Real) -> Real:
    """Ephraim and Malah, 1984, equation 7. Its Bessel term, squared, is a rational fit good to 0.1%."""
    v = prior / (ONE + prior) * posterior
    bessel = v + HALF + (f32(0.2854) + f32(0.00902) * v) / (ONE + v * (f32(0.77574) + f32(0.28074) * v))
    return np.sqrt(v * bessel) / posterior


@stage
def log_amplitude_gain(prior: Real, posterior: Real) -> Real:
    """Ephraim and Malah, 1985, equation 20, with E1 from Abramowitz and Stegun, 5.1.53 and 5.1.54."""
    wiener = prior / (ONE + prior)
    v = wiener * posterior + TINY
    series = f32(0.99999193) + v * (
        f32(-0.24991055) + v * (f32(0.05519968) + v * (f32(-0.00976004) + v * f32(0.00107857)))
    )
    tail = exp(-v) / v * (v * (v + f32(2.334733)) + f32(0.250621)) / (v * (v + f32(3.330657)) + f32(1.681534))
    return wiener * exp(HALF * (v * series - log(v) - f32(0.57721566) if v < ONE else tail))


@kernel
def mmse_gains(floor: Tracker, previous: Array, power: Array, settings: Any, gains: Array) -> None:
    for t in range(len(power)):
        track(floor, power[t], settings)
        for k in range(len(previous)):
            posterior = larger(power[t, k] / (settings.bias * floor.noise[k]), f32(1e-6))
            gain = smaller(amplitude_gain(prior_snr(previous[k], posterior, settings), posterior), ONE)
            gains[t, k], previous[k] = gain, gain * gain * posterior


@kernel
def subtraction_gains(
    floor: Tracker, smoothed: Array, edges: Array, tweaks: Array, power: Array, settings: Any, gains: Array
) -> None:
    """Kamath and Loizou, 2002: each band's SNR sets its over-subtraction α, and `tweaks` holds δ."""
    for t in range(len(power)):
        track(floor, power[t], settings)
        for k in range(len(smoothed)):
            smoothed[k] = power[t, k] + settings.smoothing * (smoothed[k] - power[t, k])
        for b in range(len(tweaks)):
            band = slice(edges[b], edges[b + 1])
            level, noise, gain = smoothed[band], floor.noise[band], gains[t, band]
            snr_db = f32(10 / np.log(10)) * log(total(level) / total(noise))
            excess = settings.bias * tweaks[b] * (f32(4) - f32(0.15) * smaller(larger(snr_db, f32(-5)), f32(20)))
            for k in range(len(gain)):
                gain[k] = np.sqrt(larger(ONE - excess * noise[k] / level[k], settings.spectral_floor))
