"""What the network sees of a frame: eight ratios for each band, none of which depends on level."""

from typing import Any, NamedTuple

from ..arrays import Array
from .jit import kernel, stage
from .linear import affine, total
from .online_nmf import State, advance
from .scalar import HALF, ONE, TINY, ZERO, Real, f32, larger, log, smaller

FEATURES = 8
_LEVEL_RATE, _MEAN_RATE, _OFFSET_RATE = f32(0.01), f32(0.02), f32(0.05)  # per frame
# A sound rises at most this far over what came before: 52 dB. After a deeper hush, such as dither or a gate's, the
# features would stay at their bounds for a second, and the network would erase the first words.
_HIGHEST_RISE = f32(12)


class Context(NamedTuple):
    """What the features remember. All are natural logarithms of band power."""

    means: Array  # each band's running mean
    levels: Array  # the frame's running level; the recording's floor over the sample's
    sample: Array  # 3 × bands: the noise sample's floor, mean and peak; no rows without a sample
    taught: bool  # the fixed noise atoms are the user's
    work: Array  # 2 × bands
    latest: Array  # FEATURES × bands


@stage
def _bounded(value: Real) -> Real:
    return smaller(larger(value, f32(-3)), f32(3))


@stage
def describe(state: State, context: Context, power: Array, s: Any) -> None:
    """Separate a frame and fill `context.latest`. The factors bring each feature to about unit range."""
    means, levels, sample, taught, work, out = context
    advance(state, power, s, work[0])
    f, speech, noise = state.separation.frame, state.separation.speech[0], state.separation.noise[0]
    logs, floor, bands = work[0], work[1], len(power)
    rise = log(total(power)) - levels[0]
    lift = larger(rise - _HIGHEST_RISE, ZERO)
    levels[0] += lift + _LEVEL_RATE * (rise - lift)
    level = levels[0]
    for k in range(bands):
        logs[k], floor[k] = log(power[k]), log(state.floor.noise[k])
    for k in range(bands):
        means[k] += lift + _MEAN_RATE * (logs[k] - means[k] - lift)
        out[0, k] = _bounded(f32(0.25) * (logs[k] - level) + f32(1.5))
    for k in range(bands):
        out[1, k] = _bounded(f32(0.4) * (logs[k] - means[k]))
        out[2, k] = _bounded(f32(0.4) * (logs[k] - floor[k]) - HALF)
    for k in range(bands):
        out[3, k] = _bounded(f32(0.7) * log(speech[k] / f.observed[0, k] + TINY) + HALF)
        out[4, k] = _bounded(f32(0.7) * log(noise[k] / f.observed[0, k] + TINY) + HALF)
    if len(sample):
        # The sample may be at any level; its floor is brought to the recording's.
        levels[1] += _OFFSET_RATE * ((total(floor) - total(sample[0])) / f32(bands) - levels[1])
        for k in range(bands):
            out[5, k] = _bounded(f32(0.4) * (logs[k] - sample[1, k] - levels[1]))
            out[6, k] = _bounded(f32(0.4) * (logs[k] - sample[2, k] - levels[1]))
    if taught:
        first = state.separation.speech_atoms + len(state.learner.steps)
        affine(f.activations[:, first:], f.atoms[first:], f.zero_row, work[:1])
        for k in range(bands):
            out[7, k] = _bounded(HALF + HALF * log(ONE + f32(20) * work[0, k] / f.observed[0, k]))


@kernel
def describe_frames(state: State, context: Context, s: Any, power: Array, features: Array) -> None:
    """`features` is frames × (bands · FEATURES). A silent frame repeats the one before, and changes nothing."""
    for t in range(len(power)):
        if total(power[t]) > ZERO:
            describe(state, context, power[t], s)
        for k in range(power.shape[1]):
            for i in range(FEATURES):
                features[t, k * FEATURES + i] = context.latest[i, k]
