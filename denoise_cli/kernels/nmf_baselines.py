"""The NMF baselines: a gain from the ratio of the separation's two estimates."""

from typing import Any

from ..arrays import Array
from .jit import kernel, stage
from .linear import total
from .nmf import fit_activations, some_frames
from .scalar import ONE, ZERO, f32, power
from .separation import Learner, Separation, learn, separate, split


@stage
def _ratio_gain(speech: Array, noise: Array, smoothed_noise: Array, settings: Any, gain: Array) -> None:
    """x̂ⁿ / (x̂ⁿ + d̄ⁿ). d̄ is a running geometric mean of d̂, which the speech that leaks into d̂ cannot drag far."""
    for k in range(len(gain)):
        smoothed_noise[k] = noise[k] * power(smoothed_noise[k] / noise[k], settings.smoothing)
        gain[k] = ONE / (ONE + power(settings.bias * smoothed_noise[k] / speech[k], settings.sharpness))


@kernel
def ratio_gains(
    separation: Separation, learner: Learner, smoothed_noise: Array, band_power: Array, settings: Any, gains: Array
) -> None:
    """Frame by frame. Any adaptive atoms learn all that the speech atoms leave unexplained."""
    speech, noise = separation.speech[0], separation.noise[0]
    for t in range(len(gains)):
        separate(separation, band_power[t], settings)
        _ratio_gain(speech, noise, smoothed_noise, settings, gains[t])
        if len(learner.steps):
            learn(learner, separation, separation.frame.observed[0], speech, ONE, ZERO, settings)


@kernel
def exemplar_gains(
    group: Separation, start: Array, seen: Array, smoothed_noise: Array, magnitudes: Array, settings: Any, gains: Array
) -> None:
    """A group of frames at a time, each started from the last frame of the group before.

    Thousands of atoms do not fit the processor's cache, so each one fetched must serve several frames.
    `start` holds each atom's starting share of a frame, and `seen` counts the frames. Groups lie at fixed
    places in the stream, so that results do not depend on how it is cut.
    """
    size, first = len(group.speech), 0
    while first < len(gains):
        count = min(size - seen[0] % size, len(gains) - first)
        frames = some_frames(group.frame, magnitudes[first : first + count], group.frame.activations[:count])
        for t in range(count):
            level = total(frames.observed[t])
            for r in range(len(start)):
                frames.activations[t, r] = level * start[r]
        fit_activations(frames, group.sparsity, group.iterations)
        split(frames, group.speech_atoms, group.speech[:count], group.noise[:count])
        for t in range(count):
            _ratio_gain(group.speech[t], group.noise[t], smoothed_noise, settings, gains[first + t])
        first += count
        seen[0] += count
        if seen[0] % size == 0:
            last = frames.activations[count - 1]
            kept, fresh = settings.warm_start / total(last), (ONE - settings.warm_start) / f32(len(start))
            for r in range(len(start)):
                start[r] = kept * last[r] + fresh
