"""One frame of local-sparsity online NMF. Equation numbers are those of Jeon and Kim, 2016.

    y   the frame, in bands                x̂, d̂  its speech and noise, as the atoms split it
    b   the tracked noise floor, as y      q     local sparsity, from 0 (flat) to 1 (one peak)
    d̄   the noise power, smoothed          x̃     the speech power that the last frame's gain kept
    ξ   the prior SNR                      g     the Wiener gain

`advance` lists the stages of a frame. `settings` is the record that `methods/nmf_online.py` describes.
"""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from .jit import kernel, stage
from .linear import copy, dot, total
from .scalar import HALF, ONE, TINY, ZERO, Real, f32, larger, log, power, smaller
from .separation import Learner, Separation, learn, separate
from .tracker import Tracker, track
from .usual import UsualGain, final_gain

_DECIBELS = f32(20 / np.log(10))
LEAST_WEIGHT = f32(1e-6)  # keeps a quiet example clear of denormal numbers


class LocalSparsity(NamedTuple):
    history: Array  # r̄: the local SNR of I_q + 1 frames, each scaled to a peak of 1
    position: Array  # one integer: the row to replace next
    sums: Array  # 2 × (bands + K_q): the history's sum and sum of squares, zero-padded
    runs: Array  # one such row, as scratch
    windows: Array  # 2 × bands: those, summed over each band's neighbours
    root_cells: Array  # √N for each band
    q: Array
    confidence: Array  # the share of x̂ that q lets count as speech


class State(NamedTuple):
    separation: Separation
    learner: Learner
    local: LocalSparsity
    floor: Tracker
    smoothed_noise: Array  # d̄
    previous_speech: Array  # x̃
    prior_snr: Array  # ξ
    rejected: Array  # d̃


@stage
def _anchor(state: State, band_power: Array, settings: Any) -> None:
    """Make the noise floor b a part of the model, so that the noise atoms explain only what rises above it."""
    track(state.floor, band_power, settings)
    floor, background = state.floor.noise, state.separation.frame.background[0]
    for k in range(len(floor)):
        background[k] = settings.anchor * (np.sqrt(floor[k]) if state.separation.magnitudes else floor[k])


@stage
def _trust(state: State, band_power: Array, settings: Any) -> None:
    """An adaptive atom is cheap to use while the frame is not far louder than the noise that it has heard."""
    heard, costs = state.learner.heard, state.separation.sparsity[0, state.separation.speech_atoms :]
    level = settings.trust_level * np.sqrt(total(band_power))
    for r in range(len(heard)):
        costs[r] = settings.noise_sparsity * (ONE - settings.trust * heard[r] / (heard[r] + level + TINY))


@stage
def _local_snr(separation: Separation, settings: Any, ratio: Array) -> None:
    """Equation 5, r = x̂ / d̂, scaled to a peak of 1.

    The atoms make any sound look like speech, peaks and all. So with a `sparsity_margin` m, the speech
    is taken to be y − m b and the noise b: then a click stays as flat as it is.
    """
    observed, background = separation.frame.observed[0], separation.frame.background[0]
    margin, peak = settings.sparsity_margin, TINY
    speech, noise = (observed, background) if margin > 0 else (separation.speech[0], separation.noise[0])
    for k in range(len(ratio)):
        ratio[k] = larger(speech[k] / (noise[k] + f32(1e-6) * speech[k] + TINY) - margin, ZERO)
    for k in range(len(ratio)):
        peak = larger(peak, ratio[k])
    for k in range(len(ratio)):
        ratio[k] = ratio[k] / peak + f32(1e-12)


@stage
def _add_windows(values: Array, runs: Array, windows: Array) -> None:
    """Sums of neighbouring values, made of runs of 1, 2, 4... of them. `values` is overwritten."""
    width, length, covered = len(values) - len(windows) + 1, 1, 0
    while covered < width:
        if width & length:
            part = values[covered:]
            for k in range(len(windows)):
                windows[k] += part[k]
            covered += length
        later = values[length:]
        for k in range(len(later)):
            runs[k] = values[k] + later[k]
        values, runs, length = runs[: len(later)], values, 2 * length


@stage
def _local_sparsity(state: LocalSparsity, separation: Separation, settings: Any) -> None:
    """Equation 6, q = (√N − Σr / √Σr²) / (√N − 1), over the N cells around each band."""
    history, position, sums, runs, windows, root_cells, q, confidence = state
    _local_snr(separation, settings, history[position[0]])
    position[0] = (position[0] + 1) % len(history)
    width = sums.shape[1] - len(q)
    plain, squared = sums[0, width // 2 :], sums[1, width // 2 :]
    for k in range(sums.shape[1]):
        sums[0, k] = sums[1, k] = ZERO
    for k in range(len(q)):
        windows[0, k] = windows[1, k] = ZERO
    # Summed afresh: in float32 a running sum keeps the rounding of a peak long after it has left.
    for t in range(len(history)):
        for k in range(len(q)):
            plain[k] += history[t, k]
            squared[k] += history[t, k] * history[t, k]
    for i in range(2):
        _add_windows(sums[i], runs, windows[i])
    for k in range(len(q)):
        q[k] = larger((root_cells[k] - windows[0, k] / np.sqrt(windows[1, k])) / (root_cells[k] - ONE), ZERO)
        confidence[k] = ONE + settings.local_sparsity * (smaller(q[k] / settings.sparsity_full, ONE) - ONE)


@stage
def _mean_activations(separation: Separation) -> tuple[Real, Real]:
    """Of the speech atoms and of the noise atoms. The floor counts as one more, with its norm for an activation."""
    activations, background = separation.frame.activations[0], separation.frame.background[0]
    first = separation.speech_atoms
    floor = np.sqrt(dot(background, background)) if separation.magnitudes else ZERO
    return total(activations[:first]) / f32(first), (total(activations[first:]) + floor) / f32(len(activations) - first)


@stage
def _prior_snr(state: State, noise_over_speech: Real, settings: Any) -> None:
    """Equations 9, 8 and 7: β from the mean activations; d̄ ← γ d̄ + (1 − γ) β d̂; ξ = (α x̃ + (1 − α) x̂ q) / d̄."""
    speech, noise, magnitudes = state.separation.speech[0], state.separation.noise[0], state.separation.magnitudes
    smoothed, previous, confidence = state.smoothed_noise, state.previous_speech, state.local.confidence
    alpha, gamma = settings.alpha, settings.gamma
    beta = larger(settings.beta_slope * (_DECIBELS * log(noise_over_speech) - settings.beta_offset) + ONE, ONE)
    for k in range(len(speech)):
        speech_power = speech[k] * speech[k] if magnitudes else speech[k]
        noise_power = noise[k] * noise[k] if magnitudes else noise[k]
        smoothed[k] = gamma * smoothed[k] + (ONE - gamma) * beta * noise_power
        expected = alpha * previous[k] + (ONE - alpha) * speech_power * confidence[k]
        state.prior_snr[k] = larger(expected / (settings.bias * smoothed[k] + TINY), settings.prior_floor)


@stage
def _wiener_filter(state: State, band_power: Array, settings: Any, wiener: Array) -> None:
    """Equations 10 and 11: g = ξ / (1 + ξ); what it keeps, x̃; and what it rejects, d̃ = y (1 − g)."""
    observed = state.separation.frame.observed[0]
    for k in range(len(wiener)):
        wiener[k] = ONE / (ONE + ONE / state.prior_snr[k])
        state.previous_speech[k] = power(wiener[k], settings.feedback) * band_power[k]
        state.rejected[k] = observed[k] * (ONE - wiener[k])


@stage
def _adapt(state: State, speech_activation: Real, noise_activation: Real, settings: Any) -> None:
    """Equations 11 and 12: d̃ teaches the noise atoms if ε (1 − mean q) times their activation exceeds the speech's."""
    q, separation = state.local.q, state.separation
    gate = settings.epsilon * (ONE - total(q) / f32(len(q)))
    if settings.learn_rate > 0 and gate * noise_activation > speech_activation:
        # A voice's lowest harmonic lingers after each word. An atom that learnt it would go on to remove it.
        example, background = state.rejected, separation.frame.background[0]
        for k in range(min(int(settings.voice_bands), len(example))):
            example[k] = smaller(example[k], separation.noise[0, k])
        noise, speech = total(separation.noise[0]), total(separation.speech[0])
        weight = larger(power(noise / (noise + speech), settings.purity), LEAST_WEIGHT)
        learn(state.learner, separation, example, background, weight, speech_activation / gate, settings)


@stage
def advance(state: State, band_power: Array, settings: Any, wiener: Array) -> None:
    """Separate one frame, fill in its Wiener gain, and learn from it."""
    _anchor(state, band_power, settings)
    _trust(state, band_power, settings)
    separate(state.separation, band_power, settings)
    _local_sparsity(state.local, state.separation, settings)
    speech_activation, noise_activation = _mean_activations(state.separation)
    _prior_snr(state, noise_activation / speech_activation, settings)
    _wiener_filter(state, band_power, settings, wiener)
    _adapt(state, speech_activation, noise_activation, settings)


@stage
def _refined_snr(state: State, band_power: Array, last_power: Array, settings: Any, log_snr: Array) -> None:
    """Not in the paper: a better SNR, as a product of powers of ξ and two more clues.

    One is the split itself, 1 + x̂ / d̂, as far as q trusts it. The other is the mean power of two
    frames over this frame's, which evens out chance peaks and dips.
    """
    speech, noise, confidence = state.separation.speech[0], state.separation.noise[0], state.local.confidence
    for k in range(len(log_snr)):
        log_snr[k] = (
            settings.refine_prior * log(state.prior_snr[k])
            + settings.refine_split * log(ONE + confidence[k] * speech[k] / (noise[k] + TINY))
            + settings.refine_steady * log(HALF + HALF * last_power[k] / band_power[k])
        )
    copy(band_power, last_power)


@kernel
def online_gains(
    state: State, usual: UsualGain, last_power: Array, band_power: Array, settings: Any, gains: Array
) -> None:
    for t in range(len(gains)):
        advance(state, band_power[t], settings, usual.wiener)
        _refined_snr(state, band_power[t], last_power, settings, usual.log_snr)
        final_gain(usual, settings, gains[t])
