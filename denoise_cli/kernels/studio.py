"""The loops of studio's network. `training/studio/network.py` is the same network, for training.

`tokens` has a row for each token in use of each frame. Rows are taken CHUNK at a time, which stay in the cache.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .frames import NEIGHBOURS, TAP
from .integer import ROW_STEP, Layer, Rows, product, quantise
from .jit import kernel, stage
from .linear import copy, dot, total
from .scalar import HALF, ONE, TWO, ZERO, Real, exp, f32, larger, log

LOW_BINS, TOP_BANDS, BAND_BINS = 256, 64, 8  # single bins up to 8 kHz, then bands up to 24 kHz
_LOWEST_VOICE = 3
VOICE_BINS = slice(_LOWEST_VOICE, LOW_BINS)  # those that set the level: 94 Hz to 8 kHz
LOW_ZONES, TOP_ZONE = ((16, 4), (8, 8), (8, 16)), (4, 16)  # tokens, and the bins or bands of each
BIN_FEATURES, BAND_FEATURES, BIN_OUTPUTS = 8, 2, 2 + 2 * NEIGHBOURS
EDGE = 8  # bins or bands of zeros at either end of the features
TOP_FEATURES = (LOW_BINS + 2 * EDGE) * BIN_FEATURES  # where the bands' features start
TOKENS = sum(tokens for tokens, _ in (*LOW_ZONES, TOP_ZONE))
BLOCKS, WIDTH, STATE, HIDDEN = 12, 96, 64, 96
CUE_GAIN = 8  # cues are stored smaller than they act, so that they learn faster than the weights
# No voice lies under 47 Hz, but clean recordings have faint rumble there, so the network lets loud rumble through too.
RUMBLE_BINS, RUMBLE_COST = 2, 0.25  # what a bin's power, at unit level, takes from the logit of its gain
LIVE_FRAMES = 2  # live, the backward scans start again after this many
CHUNK = 4 * ROW_STEP


class Zone(NamedTuple):
    """Neighbouring tokens of one size. Each sees its own features and half of each neighbour's."""

    first: int
    tokens: int
    features_at: int
    features_each: int
    outputs_at: int
    outputs_each: int
    embed: Layer
    gates: Layer  # of a token and its features, side by side
    final: Layer


class Layers(NamedTuple):
    places: Array  # what is added to each token in use
    gates: Layer  # those of all the blocks, one after another
    outs: Layer
    zones: tuple[Zone, ...]


class Scratch(NamedTuple):
    features: Array
    tokens: Array
    outputs: Array
    lane: Rows  # the tokens that one scan passes
    chunk: Rows
    gathered: Array  # CHUNK rows that a zone's product is given
    gates: Array
    mixed: Array
    states: Array  # TOKENS × STATE
    frame: Array  # one spectrum up to 24 kHz, as floats
    sizes: Array  # three rows of a value for each of its bins
    phasors: Array  # real and imaginary × frames × bins, with zeros before and after the frames, and below the bins


@kernel
def follow_level(power: Array, state: Array, scales: Array) -> None:
    """What to multiply each frame of a live stream by, from its bins' power.

    `state` is the mean power, its weight, and a falling peak. The level is the mean of the last few seconds. The peak
    raises it at once when a voice starts, and lets it down within seconds after a shout.
    """
    for t in range(len(power)):
        voice = total(power[t, _LOWEST_VOICE:LOW_BINS]) / (LOW_BINS - _LOWEST_VOICE)
        state[1] = min(state[1] + 1, 250)
        state[0] += (voice - state[0]) / state[1]
        state[2] = max(voice, 0.95 * state[2])
        scales[t] = 1 / np.sqrt(min(max(state[0], state[2] / 12), 10 * state[2]) + 1e-30)


@stage
def _describe(spectra: Array, scales: Array, scratch: Scratch) -> None:
    """Each bin's size, and its turn of phase from the frame before, the frame after and the bin below.

    A band has only its size. `spectra` is seen as floats.
    """
    frames, features, phasors, frame = len(spectra), scratch.features, scratch.phasors, scratch.frame
    power, logarithm, root = scratch.sizes[0], scratch.sizes[1], scratch.sizes[2]
    for t in range(frames):
        known, scale, spectrum = min(spectra.shape[1], len(frame)), scales[t], spectra[t]
        for i in range(known):
            frame[i] = spectrum[i] * scale
        missing, real, imaginary = frame[known:], phasors[0, t + 1, 1:], phasors[1, t + 1, 1:]
        for i in range(len(missing)):
            missing[i] = ZERO
        for k in range(LOW_BINS + TOP_BANDS * BAND_BINS):
            power[k] = frame[2 * k] * frame[2 * k] + frame[2 * k + 1] * frame[2 * k + 1]
        for k in range(LOW_BINS):
            shrink = ONE / np.sqrt(power[k] + f32(1e-7))
            real[k], imaginary[k] = frame[2 * k] * shrink, frame[2 * k + 1] * shrink
        for b in range(TOP_BANDS):
            power[LOW_BINS + b] = total(power[LOW_BINS + b * BAND_BINS :][:BAND_BINS]) * f32(1 / BAND_BINS)
        for k in range(LOW_BINS + TOP_BANDS):
            logarithm[k] = log(power[k] + f32(1e-7)) * f32(1 / 6) + f32(0.8)
            root[k] = TWO * exp(f32(0.15) * log(power[k] + f32(1e-12))) - ONE
        bins, bands = features[t, EDGE * BIN_FEATURES :], features[t, TOP_FEATURES + EDGE * BAND_FEATURES :]
        for k in range(LOW_BINS):
            bins[BIN_FEATURES * k], bins[BIN_FEATURES * k + 1] = logarithm[k], root[k]
        for b in range(TOP_BANDS):
            bands[BAND_FEATURES * b], bands[BAND_FEATURES * b + 1] = logarithm[LOW_BINS + b], root[LOW_BINS + b]
    for k in range(LOW_BINS + 1):
        phasors[0, frames + 1, k] = phasors[1, frames + 1, k] = ZERO
    for t in range(frames):
        x, y, along, across = phasors[0, t + 1, 1:], phasors[1, t + 1, 1:], scratch.sizes[0], scratch.sizes[1]
        for n, (when, shift) in enumerate(((t, 1), (t + 2, 1), (t + 1, 0))):
            u, v = phasors[0, when, shift:], phasors[1, when, shift:]
            for k in range(LOW_BINS):
                along[k], across[k] = HALF * (x[k] * u[k] + y[k] * v[k]), HALF * (y[k] * u[k] - x[k] * v[k])
            turns = features[t, EDGE * BIN_FEATURES + 2 + 2 * n :]
            for k in range(LOW_BINS):
                turns[BIN_FEATURES * k], turns[BIN_FEATURES * k + 1] = along[k], across[k]


@stage
def _gated(value: Real, x: Real) -> Real:
    """value · sigmoid(x), to 8e-4, which is under the products' rounding. e⁻ˣ is the eighth power of a cubic."""
    root = larger(ONE + x * (f32(-0.12547432) + x * (f32(0.0079323) + x * f32(-0.00027636))), ZERO)
    root *= root
    root *= root
    return value / (ONE + root * root)


@stage
def _copy_patch(zone: Zone, features: Array, n: int, into: Array) -> None:
    """What a zone's nth token sees of a frame's features."""
    copy(features[zone.features_at + n * zone.features_each :][: 2 * zone.features_each], into)


@stage
def _embed(zone: Zone, features: Array, places: Array, scratch: Scratch) -> None:
    frames_each = CHUNK // zone.tokens
    for top in range(0, len(features), frames_each):
        count = min(frames_each, len(features) - top) * zone.tokens
        for i in range(count):
            _copy_patch(zone, features[top + i // zone.tokens], i % zone.tokens, scratch.gathered[i])
        quantise(scratch.gathered[:count, : 2 * zone.features_each], False, scratch.chunk)
        product(scratch.chunk, 0, zone.embed, 0, False, scratch.gates[:count, :WIDTH])
        for i in range(count):
            n = zone.first + i % zone.tokens
            token = scratch.tokens[(top + i // zone.tokens) * len(places) + n]
            found, place = scratch.gates[i], places[n]
            for k in range(WIDTH):
                token[k] = found[k] + place[k]


@stage
def _forget(states: Array) -> None:
    for i in range(len(states)):
        for k in range(STATE):
            states[i, k] = ZERO


@stage
def _mix(layers: Layers, block: int, tokens: Array, memory: Array, scratch: Scratch) -> None:
    """One block, on the tokens of one lane: a gated running mean in each direction.

    state = keep · state + (1 − keep) · value, and the output is state · silu(emit). The forward states are the rows
    of `memory`, which the tokens take in turn: one for a single scan, or one each for whole frames along time.
    """
    length, abreast = len(tokens), len(memory)
    size = abreast if abreast > 1 else CHUNK
    chunks = (length + size - 1) // size
    quantise(tokens, True, scratch.lane)
    _forget(scratch.states[:abreast])
    for back in range(2):
        states = scratch.states if back else memory
        for chunk in range(chunks):
            top = size * (chunks - 1 - chunk if back else chunk)
            count = min(size, length - top)
            product(scratch.lane, top, layers.gates, (2 * block + back) * 3 * STATE, False, scratch.gates[:count])
            for n in range(count):
                i = count - 1 - n if back else n
                given, state = scratch.gates[i], states[i if abreast > 1 else 0]
                mixed = scratch.mixed[top + i, back * STATE :]
                for k in range(STATE):
                    emit = given[2 * STATE + k]
                    state[k] = given[k] + _gated(state[k] - given[k], given[STATE + k])
                    mixed[k] = state[k] * _gated(emit, emit)
            if back:
                quantise(scratch.mixed[top : top + count], False, scratch.chunk)
                product(scratch.chunk, 0, layers.outs, block * WIDTH, True, tokens[top : top + count])


@stage
def _blocks(layers: Layers, frames: int, memory: Array, live: bool, scratch: Scratch) -> None:
    """A lane is a frame's tokens, one token through all the frames, or live, the tokens of LIVE_FRAMES frames."""
    used = len(layers.places)
    for block in range(BLOCKS):
        carried = live and block % 2 == 0
        if carried:
            lanes, apart, length, stride = frames // LIVE_FRAMES, LIVE_FRAMES * used, LIVE_FRAMES * used, 1
        elif block % 2 == 0:
            lanes, apart, length, stride = used, 1, frames, used
        else:
            lanes, apart, length, stride = frames, used, used, 1
        states = memory[block, : used if carried else 1]
        for lane in range(lanes):
            if not carried:
                _forget(states)
            _mix(layers, block, scratch.tokens[lane * apart : lane * apart + length * stride : stride], states, scratch)


@stage
def _decode(zone: Zone, features: Array, used: int, scratch: Scratch) -> None:
    frames_each = CHUNK // zone.tokens
    for top in range(0, len(features), frames_each):
        count = min(frames_each, len(features) - top) * zone.tokens
        for i in range(count):
            t, n = top + i // zone.tokens, i % zone.tokens
            token, row = scratch.tokens[t * used + zone.first + n, :WIDTH], scratch.gathered[i]
            scale = ONE / np.sqrt(dot(token, token) * f32(1 / WIDTH) + f32(1e-5))
            for k in range(WIDTH):
                row[k] = token[k] * scale
            _copy_patch(zone, features[t], n, row[WIDTH:])
        quantise(scratch.gathered[:count, : WIDTH + 2 * zone.features_each], False, scratch.chunk)
        product(scratch.chunk, 0, zone.gates, 0, False, scratch.gates[:count, : 2 * HIDDEN])
        for i in range(count):
            given, hidden = scratch.gates[i], scratch.gathered[i]
            for k in range(HIDDEN):
                hidden[k] = given[k] * _gated(given[HIDDEN + k], given[HIDDEN + k])
        quantise(scratch.gathered[:count, :HIDDEN], False, scratch.chunk)
        product(scratch.chunk, 0, zone.final, 0, False, scratch.gates[:count, : zone.outputs_each])
        for i in range(count):
            at = zone.outputs_at + i % zone.tokens * zone.outputs_each
            copy(scratch.gates[i, : zone.outputs_each], scratch.outputs[top + i // zone.tokens, at:])


@kernel
def infer(layers: Layers, spectra: Array, scales: Array, memory: Array, live: bool, scratch: Scratch) -> None:
    """Fill `scratch.outputs`. Live, the first and last frames are only the others' neighbours, and get none."""
    _describe(spectra, scales, scratch)
    first = 1 if live else 0
    features = scratch.features[first : len(spectra) - first]
    for zone in layers.zones:
        if zone.tokens:
            _embed(zone, features, layers.places, scratch)
    _blocks(layers, len(features), memory, live, scratch)
    for zone in layers.zones:
        if zone.tokens:
            _decode(zone, features, len(layers.places), scratch)
    for t in range(len(features)):
        for k in range(2 * RUMBLE_BINS):
            part = spectra[first + t, k] * scales[first + t]
            scratch.outputs[t, k // 2 * BIN_OUTPUTS] -= min(f32(RUMBLE_COST) * part * part, f32(20))


@kernel
def make_filters(outputs: Array, scales: Array, strength: float, tapped: int, gains: Array, filters: Array) -> None:
    """gain · (X + j·turn·X + a tap on each neighbour), with a band's gain above. `filters` is seen as floats.

    The taps are for frames times their `scales`, so one on the frame before or after carries the ratio of those.
    """
    frames, bins = len(filters), filters.shape[1] // 2 - NEIGHBOURS * tapped
    for t in range(frames):
        given, row = outputs[t], filters[t]
        for k in range(LOW_BINS):
            gains[k] = given[BIN_OUTPUTS * k]
        for b in range(TOP_BANDS):
            gains[LOW_BINS + b] = given[BIN_OUTPUTS * LOW_BINS + b]
        for k in range(LOW_BINS + TOP_BANDS):
            gains[k] = exp(-f32(strength) * log(ONE + exp(-gains[k])))
        for k in range(tapped):
            row[2 * k], row[2 * k + 1] = gains[k], f32(TAP) * gains[k] * given[BIN_OUTPUTS * k + 1]
        for k in range(bins - tapped):
            row[2 * (tapped + k)], row[2 * (tapped + k) + 1] = (
                gains[LOW_BINS + min(k // BAND_BINS, TOP_BANDS - 1)],
                ZERO,
            )
        for n in range(NEIGHBOURS):
            when = max(t - 1, 0) if n == 0 else min(t + 1, frames - 1) if n == 1 else t
            scale, taps, weights = (
                f32(TAP) * scales[when] / scales[t],
                row[2 * (bins + n * tapped) :],
                given[2 + 2 * n :],
            )
            for k in range(tapped):
                taps[2 * k] = scale * gains[k] * weights[BIN_OUTPUTS * k]
                taps[2 * k + 1] = scale * gains[k] * weights[BIN_OUTPUTS * k + 1]
