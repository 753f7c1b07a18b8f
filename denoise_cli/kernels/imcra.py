"""Improved minima-controlled recursive averaging (Cohen, 2003), with the OM-LSA gain (Cohen and Berdugo, 2001)."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, aligned, zeros
from .jit import kernel, stage
from .linear import copy
from .scalar import HALF, ONE, ZERO, exp, f32, larger, log, smaller
from .statistical import log_amplitude_gain, prior_snr

_SUBWINDOWS = 8  # U
_GAMMA_0, _GAMMA_1, _ZETA_0 = f32(4.6), f32(3), f32(1.67)  # the paper's thresholds


class Minimum(NamedTuple):
    """A smoothed spectrum, and its least value over the last U sub-windows."""

    smoothed: Array
    least: Array
    subwindows: Array


class Imcra(NamedTuple):
    rough: Minimum  # S
    refined: Minimum  # S̃, from the bins that the first pass found free of speech
    noise: Array  # λ̄
    previous: Array  # G²γ
    work: Array  # 4 × bins
    frames: Array  # one integer


def imcra(floor: Array, previous: Array) -> Imcra:
    def minimum() -> Minimum:
        return Minimum(aligned(floor), aligned(floor), aligned(np.tile(floor, (_SUBWINDOWS, 1))))

    return Imcra(minimum(), minimum(), aligned(floor), previous, zeros(4, len(floor)), np.zeros(1, np.int64))


@stage
def _blur(values: Array, out: Array) -> None:
    above, middle = values[2:], values[1:]
    inner = out[1:]
    for k in range(len(above)):
        inner[k] = HALF * middle[k] + f32(0.25) * (values[k] + above[k])
    out[0], out[-1] = HALF * (values[0] + values[1]), HALF * (values[-1] + values[-2])


@stage
def _follow(state: Minimum, values: Array, frame: int, s: Any) -> None:
    smoothed, least, subwindows = state
    length = int(s.subwindow_frames)
    current = subwindows[frame // length % _SUBWINDOWS]
    for k in range(len(values)):
        smoothed[k] = values[k] + s.smoothing * (smoothed[k] - values[k])
    if frame % length == 0:
        copy(smoothed, current)
        copy(smoothed, least)
        for u in range(_SUBWINDOWS):
            for k in range(len(values)):
                least[k] = smaller(least[k], subwindows[u, k])
    for k in range(len(values)):
        current[k], least[k] = smaller(current[k], smoothed[k]), smaller(least[k], smoothed[k])


@kernel
def omlsa_gains(state: Imcra, power: Array, s: Any, gains: Array) -> None:
    rough, refined, noise, previous, work, frames = state
    blurred, quiet, quiet_power, weight = work[0], work[1], work[2], work[3]
    log_floor = log(s.absent_gain)
    for t in range(len(power)):
        now = power[t]
        _blur(now, blurred)
        _follow(rough, blurred, frames[0], s)
        for k in range(len(now)):
            least = s.minimum_bias * rough.least[k]
            quiet[k] = ONE if (now[k] < _GAMMA_0 * least) & (rough.smoothed[k] < _ZETA_0 * least) else ZERO
            quiet_power[k] = quiet[k] * now[k]
        _blur(quiet, weight)
        _blur(quiet_power, blurred)
        for k in range(len(now)):
            blurred[k] = blurred[k] / weight[k] if weight[k] > ZERO else refined.smoothed[k]
        _follow(refined, blurred, frames[0], s)
        frames[0] += 1
        for k in range(len(now)):
            least = s.minimum_bias * refined.least[k]
            absent = smaller(larger((_GAMMA_1 - now[k] / least) / (_GAMMA_1 - ONE), ZERO), f32(0.999))
            quiet[k] = absent if rough.smoothed[k] < _ZETA_0 * least else ZERO
        for k in range(len(now)):
            posterior = smaller(now[k] / (s.bias * noise[k]), f32(1e8))
            prior = prior_snr(previous[k], posterior, s)
            odds = quiet[k] / (ONE - quiet[k]) * (ONE + prior) * exp(-posterior * prior / (ONE + prior))
            gain = smaller(log_amplitude_gain(prior, posterior), ONE)
            previous[k], weight[k], blurred[k] = gain * gain * posterior, ONE / (ONE + odds), gain
        for k in range(len(now)):
            present = weight[k]
            noise[k] += s.noise_rate * (ONE - present) * (now[k] - noise[k])
            gains[t, k] = exp(present * log(blurred[k]) + (ONE - present) * log_floor)
