"""One frame of local-sparsity online NMF. Equation numbers are those of Jeon and Kim, 2016.

`s` is the record of settings that `methods/nmf_online.py` describes.
"""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from .jit import kernel, stage
from .linear import affine, copy, total
from .nmf import Factors, fit_activations, gather, move_atoms
from .scalar import ONE, TINY, ZERO, Real, f32, larger, log, power
from .tracker import Tracker, track

_DECIBELS = f32(20 / np.log(10))


class Separation(NamedTuple):
    """A frame's split into speech and noise. The atoms run speech, adaptive noise, fixed noise."""

    frame: Factors
    sparsity: Array  # μ, 1 × atoms
    iterations: int
    speech_atoms: int
    magnitudes: bool  # p = 1; otherwise p = 2
    speech: Array  # x̂, 1 × bands
    noise: Array  # d̂, 1 × bands


class Learner(NamedTuple):
    """The stacked noise references, and the noise atoms that learn from them."""

    stack: Factors
    steps: Array  # how far each adaptive atom moves; 0 where equation 13 leaves it alone
    stacked: Array  # one integer: frames so far


class LocalSparsity(NamedTuple):
    history: Array  # I_q + 1 frames of the normalised local SNR
    position: Array  # one integer: the row to replace next
    sums: Array  # 2 × (bands + K_q): the history's sum and sum of squares, zero-padded
    windows: Array  # 2 × bands: those, summed over each band's neighbours
    cells: Array  # √N for each band
    q: Array


class State(NamedTuple):
    separation: Separation
    learner: Learner
    local: LocalSparsity
    floor: Tracker
    smoothed_noise: Array  # d̄, as power
    previous_speech: Array  # x̃, as power
    reference: Array  # d̃


@stage
def separate(state: Separation, band_power: Array, s: Any) -> None:
    """Equations 3 and 4, started from the last frame's activations, over the frame's background."""
    f, first = state.frame, state.speech_atoms
    observed, activations, weights = f.observed[0], f.activations[0], f.weights[0]
    for k in range(len(observed)):
        observed[k] = np.sqrt(band_power[k]) if state.magnitudes else band_power[k]
    level = total(observed)
    for k in range(len(observed)):
        weights[k] = power((observed[k] + f.background[0, k]) / level * f32(len(observed)), -s.whitening)
    kept = s.warm_start * level / (total(activations) + TINY)
    fresh = (ONE - s.warm_start) * level / f32(len(activations))
    # A unit-norm atom sums to about half the root of its length.
    scale = f32(2) / np.sqrt(f32(len(observed)))
    for r in range(len(activations)):
        activations[r] = scale * (kept * activations[r] + fresh)
    fit_activations(f, state.sparsity, state.iterations)
    affine(f.activations[:, :first], f.atoms[:first], f.nothing, state.speech)
    affine(f.activations[:, first:], f.atoms[first:], f.background, state.noise)


@stage
def learn(state: Learner, source: Separation, reference: Array, given: Array, bar: Real, s: Any) -> None:
    """Stack a frame; every few, update the adaptive atoms whose mean activation passes `bar` (13, 14)."""
    stack, f, first = state.stack, source.frame, source.speech_atoms
    row = state.stacked[0] % len(stack.observed)
    copy(reference, stack.observed[row])
    copy(given, stack.background[row])
    copy(f.activations[0, first:], stack.activations[row])
    state.stacked[0] += 1
    if state.stacked[0] % int(s.learn_every):
        return
    frames = min(state.stacked[0], len(stack.observed))
    for r in range(len(state.steps)):
        use = ZERO
        for t in range(frames):
            use += stack.activations[t, r]
        state.steps[r] = s.learn_rate if use > bar * f32(frames) else ZERO
    for _ in range(int(s.learn_iterations)):
        gather(stack)
        move_atoms(stack, state.steps)
    for r in range(len(state.steps)):
        if state.steps[r] > 0:
            copy(stack.atoms[r], f.atoms[first + r])
    for k in range(len(f.columns)):
        copy(stack.columns[k, : len(state.steps)], f.columns[k, first:])


@stage
def _local_sparsity(state: LocalSparsity, speech: Array, noise: Array) -> None:
    """Equations 5 and 6: Hoyer's sparseness of the local SNR around each band."""
    history, position, sums, windows, cells, q = state
    ratio, peak = history[position[0]], TINY
    position[0] = (position[0] + 1) % len(history)
    for k in range(len(q)):
        ratio[k] = speech[k] / (noise[k] + f32(1e-6) * speech[k] + TINY)
    for k in range(len(q)):
        peak = larger(peak, ratio[k])
    for k in range(len(q)):
        ratio[k] = ratio[k] / peak + f32(1e-12)
    width = sums.shape[1] - len(q)
    plain, squared = sums[0, width // 2 :], sums[1, width // 2 :]
    for k in range(len(q)):
        plain[k] = squared[k] = windows[0, k] = windows[1, k] = ZERO
    # Summed afresh: in float32 a running sum keeps the rounding of a peak long after it has left.
    for t in range(len(history)):
        for k in range(len(q)):
            plain[k] += history[t, k]
            squared[k] += history[t, k] * history[t, k]
    for i in range(2):
        for offset in range(width + 1):
            shifted = sums[i, offset:]
            for k in range(len(q)):
                windows[i, k] += shifted[k]
    for k in range(len(q)):
        q[k] = larger((cells[k] - windows[0, k] / np.sqrt(windows[1, k])) / (cells[k] - ONE), ZERO)


@stage
def advance(state: State, band_power: Array, s: Any, gain: Array) -> None:
    """Separate one frame, set its amplitude gain, and learn from it."""
    separation, floor, q = state.separation, state.floor.noise, state.local.q
    f, first, magnitudes = separation.frame, separation.speech_atoms, separation.magnitudes
    observed, background = f.observed[0], f.background[0]
    speech, noise = separation.speech[0], separation.noise[0]

    track(state.floor, band_power, s)
    for k in range(len(gain)):
        background[k] = s.anchor * (np.sqrt(floor[k]) if magnitudes else floor[k])
    separate(separation, band_power, s)
    _local_sparsity(state.local, speech, noise)

    # The tracked floor counts as one more noise atom, with its norm for an activation.
    anchored = ZERO
    for k in range(len(gain)):
        anchored += background[k] * background[k] if magnitudes else ZERO
    noise_atoms = f32(len(f.atoms) - first)
    speech_activation = total(f.activations[0, :first]) / f32(first)
    noise_activation = (total(f.activations[0, first:]) + np.sqrt(anchored)) / noise_atoms
    dominance = _DECIBELS * log(noise_activation / speech_activation)  # equation 9
    beta = larger(s.beta_slope * (dominance - s.beta_offset) + ONE, ONE)

    smoothed, previous, reference = state.smoothed_noise, state.previous_speech, state.reference
    for k in range(len(gain)):
        speech_power = speech[k] * speech[k] if magnitudes else speech[k]
        noise_power = noise[k] * noise[k] if magnitudes else noise[k]
        smoothed[k] = s.gamma * smoothed[k] + (ONE - s.gamma) * beta * noise_power  # equation 8
        confidence = ONE + s.local_sparsity * (q[k] - ONE)
        prior = (s.alpha * previous[k] + (ONE - s.alpha) * speech_power * confidence) / (s.bias * smoothed[k] + TINY)
        gain[k] = larger(prior, s.prior_floor)  # equation 7
    for k in range(len(gain)):
        wiener = ONE / (ONE + ONE / gain[k])  # equation 10
        previous[k] = power(wiener, s.feedback) * band_power[k]
        reference[k] = observed[k] * (ONE - wiener)
        gain[k] = power(wiener, s.gain_exponent)

    gate = s.epsilon * (ONE - total(q) / f32(len(q)))  # equations 11 and 12
    if s.learn_rate > 0 and gate * noise_activation > speech_activation:
        learn(state.learner, separation, reference, background, speech_activation / gate, s)


@kernel
def online_gains(state: State, band_power: Array, s: Any, gains: Array) -> None:
    for t in range(len(gains)):
        advance(state, band_power[t], s, gains[t])


@kernel
def ratio_gains(
    separation: Separation, learner: Learner, smoothed: Array, band_power: Array, s: Any, gains: Array
) -> None:
    """The baselines: a Wiener-like ratio of the two estimates. Any adaptive atoms learn from the mixture itself."""
    speech, noise = separation.speech[0], separation.noise[0]
    for t in range(len(gains)):
        separate(separation, band_power[t], s)
        for k in range(len(speech)):
            # A geometric mean, which the speech that leaks into d̂ cannot drag far.
            smoothed[k] = noise[k] * power(smoothed[k] / noise[k], s.smoothing)
            gains[t, k] = ONE / (ONE + power(s.bias * smoothed[k] / speech[k], s.sharpness))
        if len(learner.steps):
            learn(learner, separation, separation.frame.observed[0], speech, ZERO, s)
