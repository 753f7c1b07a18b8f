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
            learn(learner, separation, separation.frame.observed[0], speech, ZERO, settings)


@kernel
def exemplar_gains(block: Separation, smoothed_noise: Array, magnitudes: Array, settings: Any, gains: Array) -> None:
    """A block of frames at a time, each started afresh.

    Thousands of atoms do not fit the processor's cache, so each one fetched must serve many frames.
    """
    size = len(block.speech)
    for start in range(0, len(gains), size):
        count = min(size, len(gains) - start)
        frames = some_frames(block.frame, magnitudes[start : start + count], block.frame.activations[:count])
        for t in range(count):
            activations = frames.activations[t]
            share = total(frames.observed[t]) / f32(len(activations))
            for r in range(len(activations)):
                activations[r] = share
        fit_activations(frames, block.sparsity, block.iterations)
        split(frames, block.speech_atoms, block.speech[:count], block.noise[:count])
        for t in range(count):
            _ratio_gain(block.speech[t], block.noise[t], smoothed_noise, settings, gains[start + t])
