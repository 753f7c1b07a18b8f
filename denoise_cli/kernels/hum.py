"""Following mains hum: a Kalman filter for the phase and frequency that its harmonics share, and one for each
harmonic's complex amplitude.

Time is counted in hops of two mains periods. After each hop, the last two are measured, and the next is
predicted. A measurement counts for less the more else sounds near that harmonic, so the filters coast under
speech, and the prediction needs no later samples.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .jit import kernel, stage

MAINS = np.dtype(
    [
        ("phase", "f8"),  # of the fundamental, in radians, where the present hop starts
        ("speed", "f8"),  # radians a hop
        ("phase_variance", "f8"),
        ("covariance", "f8"),
        ("speed_variance", "f8"),
        ("trend", "f8"),  # the mean change of speed in recent hops
        ("doubt", "f8"),  # the evidence, in nats, that the hum has stopped or jumped
        ("filled", "i8"),  # samples of the present hop so far
        ("blind", "i8"),  # hops to predict before there is input to measure
    ]
)
HARMONIC = np.dtype([("amplitude", "c16"), ("variance", "f8"), ("floor", "f8"), ("seen", "c16"), ("noise", "f8")])

# Chosen on training speech with made-up hum, steady and drifting by ±0.1 Hz in as little as 3 s.
_LEAST_WANDER, _MOST_WANDER = 5e-6, 1e-4  # the variance that the speed gains in a hop
_ALERTNESS = 3.0  # times the square of the trend, that is added to the least
_TREND_HOPS, _FORWARD = 8, 0.4  # this share of the trend is taken to go on
_SWELL = 8e-6  # the variance that an amplitude gains in a hop, as a share of its power
_APPEARANCE = 1.5e-3  # and as a share of the noise floor, so that a new harmonic can be learnt
_CAUTION = 0.3  # how much of a surprise is put down to a voice at the same pitch
_CANCELLED = 0.15  # of a harmonic's power; bounds the evidence of one hop, since a voice can cancel it briefly
_FLOOR_RISE = 1.15
_SIGNIFICANT = 4.0  # times its own variance, that a harmonic's power must be for any of it to be taken out
_TINY = 1e-9  # of the recording's power


class Hum(NamedTuple):
    mains: Array  # one MAINS
    harmonics: Array  # of HARMONIC
    recent: Array  # two hops of input
    predicted: Array  # a hop, and the start of the next, to fade from
    window: Array  # for two hops of sums of `step` samples
    droop: Array  # what those sums keep of each harmonic
    resonators: Array  # (3, two for each harmonic and one), scratch
    waves: Array  # (4, len(predicted)), scratch


@stage
def _measure(hum: Hum) -> None:
    """Goertzel's recursion at each harmonic, and halfway between them, where the window hides the hum."""
    mains, count = hum.mains[0], len(hum.window)
    step, speed = len(hum.recent) // count, 2 * mains.speed / count
    pull, last, earlier = hum.resonators[0], hum.resonators[1], hum.resonators[2]
    for j in range(len(pull)):
        pull[j], last[j], earlier[j] = 2 * math.cos(speed * (j + 1) / 2), 0.0, 0.0
    for n in range(0, count, 2):
        first = second = 0.0
        for i in range(n * step, (n + 1) * step):
            first += hum.recent[i]
            second += hum.recent[i + step]
        first, second = first * hum.window[n], second * hum.window[n + 1]
        for j in range(len(pull)):
            earlier[j] = first + pull[j] * last[j] - earlier[j]
            last[j] = second + pull[j] * earlier[j] - last[j]
    end = mains.phase + speed * (count - 1) / 2
    for k in range(len(hum.harmonics)):
        j, noise = 2 * k + 1, 1.0
        for i in range(j - 1, j + 2, 2):
            noise *= math.sqrt(abs(last[i] * last[i] + earlier[i] * earlier[i] - pull[i] * last[i] * earlier[i]))
        seen = (last[j] - _turn(-speed * (k + 1)) * earlier[j]) * _turn(-end * (k + 1))
        hum.harmonics[k].seen, hum.harmonics[k].noise = seen * (1 / hum.droop[k]), noise + _TINY


@stage
def _turn(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))


@stage
def _power(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@stage
def _follow_phase(hum: Hum) -> float:
    """From the lowest harmonic up, so that each leaves the next less than a turn in doubt. Returns the change."""
    mains, change, speed = hum.mains[0], 0.0, hum.mains[0].speed
    for k in range(1, len(hum.harmonics) + 1):
        each = hum.harmonics[k - 1]
        power = _power(each.amplitude)
        if power > _SIGNIFICANT * each.variance:
            ratio = each.seen * (each.amplitude * _turn(k * change)).conjugate() * (1 / power)
            surprise = max(_power(ratio - 1) - 4 * k * k * mains.phase_variance, 0.0)
            spread = mains.phase_variance + ((each.noise + each.variance) / power + _CAUTION * surprise) / (k * k)
            change += mains.phase_variance / spread * ratio.imag / k
            mains.speed += mains.covariance / spread * ratio.imag / k
            mains.speed_variance -= mains.covariance * mains.covariance / spread
            mains.covariance *= 1 - mains.phase_variance / spread
            mains.phase_variance *= 1 - mains.phase_variance / spread
    mains.phase += change
    mains.trend += (mains.speed - speed - mains.trend) / _TREND_HOPS
    return change


@stage
def _follow_amplitudes(hum: Hum, change: float) -> None:
    mains, evidence = hum.mains[0], 0.0
    for k in range(1, len(hum.harmonics) + 1):
        each = hum.harmonics[k - 1]
        power, error = _power(each.amplitude), each.seen * _turn(-k * change) - each.amplitude
        noise = each.noise + k * k * mains.phase_variance * power
        if power > _SIGNIFICANT * each.variance:
            least = 2 * noise + _CANCELLED * power
            evidence += math.log((_power(each.seen) + least) / (_power(error) + least))
        each.floor = min(each.floor * _FLOOR_RISE, each.noise + _power(error))
        gain = each.variance / (each.variance + noise + max(_power(error) - 2 * each.variance, 0.0))
        each.amplitude += gain * error
        each.variance += _SWELL * power + _APPEARANCE * each.floor - gain * each.variance
    mains.doubt = max(mains.doubt - evidence, 0.0)


@stage
def _predict(hum: Hum, hop: int) -> None:
    """Horner's rule, in the fundamental's phasor at each sample. The old prediction fades into the new."""
    mains, length = hum.mains[0], len(hum.predicted)
    cosine, sine, real, imaginary = hum.waves[0], hum.waves[1], hum.waves[2], hum.waves[3]
    phasor, turn = _turn(mains.phase + mains.speed / hop / 2), _turn(mains.speed / hop)
    for n in range(length):
        cosine[n], sine[n], real[n], imaginary[n] = phasor.real, phasor.imag, 0.0, 0.0
        phasor *= turn
    begun = False
    for k in range(len(hum.harmonics), 0, -1):
        each = hum.harmonics[k - 1]
        share = max(1 - _SIGNIFICANT * each.variance / (_power(each.amplitude) + _TINY), 0.0)
        term = each.amplitude * (share / (1 + k * k * mains.phase_variance))
        begun = begun or share > 0
        for n in range(length * begun):
            x, y = real[n] + np.float32(term.real), imaginary[n] + np.float32(term.imag)
            real[n], imaginary[n] = x * cosine[n] - y * sine[n], x * sine[n] + y * cosine[n]
    for n in range(length - hop):
        real[n] += (hum.predicted[hop + n] - real[n]) * (1 - (n + 1) / (length - hop))
    for n in range(length):
        hum.predicted[n] = real[n]


@kernel
def follow_hum(hum: Hum, samples: Array, most_doubt: float, out: Array) -> int:
    """Fill `out` with the hum in `samples`. Returns how many were done: fewer than all if the hum was lost."""
    mains, hop, done = hum.mains[0], len(hum.recent) // 2, 0
    while done < len(samples):
        if mains.filled == hop:
            if mains.blind:
                mains.blind -= 1
            else:
                _measure(hum)
                _follow_amplitudes(hum, _follow_phase(hum))
            if mains.doubt > most_doubt:
                break
            mains.phase = (mains.phase + mains.speed) % (2 * math.pi)
            mains.phase_variance += 2 * mains.covariance + mains.speed_variance
            mains.covariance += mains.speed_variance
            mains.speed_variance += min(_LEAST_WANDER + _ALERTNESS * mains.trend * mains.trend, _MOST_WANDER)
            mains.speed += _FORWARD * mains.trend
            _predict(hum, hop)
            for n in range(hop):
                hum.recent[n] = hum.recent[hop + n]
            mains.filled = 0
        count = min(hop - mains.filled, len(samples) - done)
        source, target = samples[done:], out[done:]
        recent, predicted = hum.recent[hop + mains.filled :], hum.predicted[mains.filled :]
        for n in range(count):
            recent[n], target[n] = source[n], predicted[n]
        mains.filled += count
        done += count
    return done
