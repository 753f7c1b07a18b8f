"""The loops of studio's network. `training/studio/network.py` is the same network, for training.

`tokens` has a row for each token of each frame. Frames are taken CHUNK at a time, which stay in the cache.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .frames import NEIGHBOURS
from .integer import ROW_STEP, Layer, Rows, product, quantise
from .jit import kernel, stage
from .linear import total
from .scalar import HALF, ONE, TWO, ZERO, Real, exp, f32, log, sigmoid

LOW_BINS, TOP_BANDS, BAND_BINS = 256, 64, 8  # single bins up to 8 kHz, then bands up to 24 kHz
BIN_FEATURES, BAND_FEATURES, BIN_OUTPUTS = 8, 2, 2 + 2 * NEIGHBOURS
EDGE = 8  # bins or bands of zeros at either end of the features
TOP_FEATURES = (LOW_BINS + 2 * EDGE) * BIN_FEATURES  # where the bands' features start
TOKENS, WIDTH, STATE, HIDDEN = 36, 96, 64, 96
CHUNK = 4 * ROW_STEP
_TAP = f32(0.25)  # scales the network's taps


class Zone(NamedTuple):
    """Neighbouring tokens of one size. Each sees its own features and half of each neighbour's."""

    first: int
    tokens: int
    features_at: int
    features_each: int
    outputs_at: int
    outputs_each: int
    embed: Layer
    from_token: Layer
    from_features: Layer
    final: Layer


class Room(NamedTuple):
    lane: Rows  # a frame's tokens, or one token through the piece
    chunk: Rows
    gates: Array
    mixed: Array
    state: Array
    frame: Array  # one spectrum up to 24 kHz, as floats
    sizes: Array  # three rows of a value for each of its bins
    phasors: Array  # real and imaginary × frames × bins, with zeros before and after the frames, and below the bins


@kernel
def describe(spectra: Array, scales: Array, room: Room, features: Array) -> None:
    """Each bin's size, and its turn of phase from the frame before, the frame after and the bin below.

    A band has only its size. `spectra` is seen as floats.
    """
    frames, phasors, frame = len(spectra), room.phasors, room.frame
    power, logarithm, root = room.sizes[0], room.sizes[1], room.sizes[2]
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
        x, y, along, across = phasors[0, t + 1, 1:], phasors[1, t + 1, 1:], room.sizes[0], room.sizes[1]
        for n, (when, shift) in enumerate(((t, 1), (t + 2, 1), (t + 1, 0))):
            u, v = phasors[0, when, shift:], phasors[1, when, shift:]
            for k in range(LOW_BINS):
                along[k], across[k] = HALF * (x[k] * u[k] + y[k] * v[k]), HALF * (y[k] * u[k] - x[k] * v[k])
            turns = features[t, EDGE * BIN_FEATURES + 2 + 2 * n :]
            for k in range(LOW_BINS):
                turns[BIN_FEATURES * k], turns[BIN_FEATURES * k + 1] = along[k], across[k]


@stage
def _normalise(token: Array, into: Rows, row: int) -> None:
    energy = quantise(token, WIDTH, into, row)
    into.steps[row] /= np.sqrt(energy * f32(1 / WIDTH) + f32(1e-5))


@stage
def _silu(x: Real) -> Real:
    return x * sigmoid(x)


@kernel
def embed(zone: Zone, features: Array, places: Array, room: Room, tokens: Array) -> None:
    whole, steps = room.chunk
    for top in range(0, len(features), CHUNK):
        count = min(CHUNK, len(features) - top)
        for n in range(zone.tokens):
            token, at = zone.first + n, zone.features_at + n * zone.features_each
            for i in range(count):
                quantise(features[top + i, at:], 2 * zone.features_each, room.chunk, i)
            out = tokens[top * TOKENS + token : (top + count) * TOKENS : TOKENS]
            product(whole, steps, zone.embed.weights, zone.embed.step, places[token : token + 1], out)


@kernel
def mix(gates: Layer, out: Layer, frames: int, along_time: bool, room: Room, tokens: Array) -> None:
    """One block: a gated running mean in each direction, along time or along frequency.

    state = keep · state + (1 − keep) · value, and the output is state · silu(emit).
    """
    lanes, length, lane_stride, stride = (TOKENS, frames, 1, TOKENS) if along_time else (frames, TOKENS, TOKENS, 1)
    whole, steps, state, chunks = room.lane.whole, room.lane.steps, room.state, (length + CHUNK - 1) // CHUNK
    panels = len(gates.weights) // 2
    for lane in range(lanes):
        first = lane * lane_stride
        for i in range(length):
            _normalise(tokens[first + i * stride], room.lane, i)
        for back in range(2):
            weights, bias = gates.weights[back * panels : (back + 1) * panels], gates.bias[:, back * 3 * STATE :]
            for k in range(STATE):
                state[k] = ZERO
            for chunk in range(chunks):
                top = CHUNK * (chunks - 1 - chunk if back else chunk)
                count = min(CHUNK, length - top)
                product(whole[top:], steps[top:], weights, gates.step, bias, room.gates[:count])
                for n in range(count):
                    i = count - 1 - n if back else n
                    given, mixed = room.gates[i], room.mixed[top + i, back * STATE :]
                    for k in range(STATE):
                        state[k] = given[k] + sigmoid(given[STATE + k]) * (state[k] - given[k])
                        mixed[k] = state[k] * _silu(given[2 * STATE + k])
                if back:
                    for i in range(count):
                        quantise(room.mixed[top + i], 2 * STATE, room.chunk, i)
                    rows = tokens[first + top * stride : first + (top + count) * stride : stride]
                    product(room.chunk.whole, room.chunk.steps, out.weights, out.step, rows, rows)


@kernel
def decode(zone: Zone, tokens: Array, features: Array, room: Room, outputs: Array) -> None:
    """A token's outputs spill into the next token's, so zones must be decoded from the lowest up."""
    whole, steps = room.chunk
    for top in range(0, len(features), CHUNK):
        count = min(CHUNK, len(features) - top)
        gates = room.gates[:count]
        for n in range(zone.tokens):
            at = zone.features_at + n * zone.features_each
            for i in range(count):
                _normalise(tokens[(top + i) * TOKENS + zone.first + n], room.chunk, i)
            product(whole, steps, zone.from_token.weights, zone.from_token.step, zone.from_token.bias, gates)
            for i in range(count):
                quantise(features[top + i, at:], 2 * zone.features_each, room.chunk, i)
            product(whole, steps, zone.from_features.weights, zone.from_features.step, gates, gates)
            for i in range(count):
                given, hidden = room.gates[i], room.mixed[0]
                for k in range(HIDDEN):
                    hidden[k] = given[k] * _silu(given[HIDDEN + k])
                quantise(hidden, HIDDEN, room.chunk, i)
            out = outputs[top : top + count, zone.outputs_at + n * zone.outputs_each :]
            product(whole, steps, zone.final.weights, zone.final.step, zone.final.bias, out)


@kernel
def make_filters(outputs: Array, lifts: Array, strength: float, tapped: int, gains: Array, filters: Array) -> None:
    """gain · (X + j·turn·X + a tap on each neighbour), with a band's gain above. `filters` is seen as floats.

    The network saw each frame lifted, so a tap on the frame before or after carries the ratio of the lifts.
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
            row[2 * k], row[2 * k + 1] = gains[k], _TAP * gains[k] * given[BIN_OUTPUTS * k + 1]
        for k in range(bins - tapped):
            row[2 * (tapped + k)], row[2 * (tapped + k) + 1] = (
                gains[LOW_BINS + min(k // BAND_BINS, TOP_BANDS - 1)],
                ZERO,
            )
        for n in range(NEIGHBOURS):
            when = max(t - 1, 0) if n == 0 else min(t + 1, frames - 1) if n == 1 else t
            scale, taps, weights = _TAP * lifts[when] / lifts[t], row[2 * (bins + n * tapped) :], given[2 + 2 * n :]
            for k in range(tapped):
                taps[2 * k] = scale * gains[k] * weights[BIN_OUTPUTS * k]
                taps[2 * k + 1] = scale * gains[k] * weights[BIN_OUTPUTS * k + 1]
