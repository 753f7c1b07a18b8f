"""Studio's network, from the spectra of a piece to its filters.

A frame becomes 36 tokens. Twelve blocks mix them along time and along frequency in turn. Then each
token gives its bins a gain and complex taps, or above 8 kHz gives its bands a gain.
"""

import threading
from collections.abc import Mapping

import numpy as np

from ..arrays import Array, aligned, zeros
from ..kernels import studio
from ..kernels.frames import NEIGHBOURS
from ..kernels.integer import COLUMN_STEP, ROW_STEP, Layer, layer, rows
from ..kernels.studio import (
    BAND_BINS,
    BAND_FEATURES,
    BIN_FEATURES,
    BIN_OUTPUTS,
    CHUNK,
    EDGE,
    HIDDEN,
    LOW_BINS,
    STATE,
    TOKENS,
    TOP_BANDS,
    TOP_FEATURES,
    WIDTH,
    Room,
    Zone,
)

_LOW_ZONES = ((16, 4), (8, 8), (8, 16))  # tokens, and the bins of each
_TOP_TOKENS = 4


class _Workspace(threading.local):
    """A thread's arrays, kept from piece to piece: fresh memory would cost a tenth of the time."""

    def __init__(self, frames: int) -> None:
        frames += ROW_STEP
        self.features = zeros(frames, TOP_FEATURES + (TOP_BANDS + 2 * EDGE) * BAND_FEATURES)
        self.tokens = zeros(frames * TOKENS, WIDTH)
        self.outputs = zeros(frames, LOW_BINS * BIN_OUTPUTS + TOP_BANDS + COLUMN_STEP)
        self.room = Room(
            lane=rows(frames, WIDTH),
            chunk=rows(CHUNK, 2 * _LOW_ZONES[-1][1] * BIN_FEATURES),
            gates=zeros(CHUNK, max(3 * STATE, 2 * HIDDEN)),
            mixed=zeros(frames, 2 * STATE),
            state=zeros(STATE),
            frame=zeros(2 * (LOW_BINS + TOP_BANDS * BAND_BINS)),
            sizes=zeros(3, LOW_BINS + TOP_BANDS * BAND_BINS),
            phasors=zeros(2, frames, LOW_BINS + 1),
        )


class Network:
    def __init__(self, weights: Mapping[str, Array], longest: int) -> None:
        """`longest` is the most frames that a piece will have."""
        self._places = {dry: aligned(weights["place"] + dry * weights["dry"]) for dry in (False, True)}
        self._blocks = [
            (_named(weights, f"blocks.{n}.gates"), _named(weights, f"blocks.{n}.out"))
            for n in range(sum(name.endswith(".out.weight") for name in weights))
        ]
        self._zones, self._work = _zones(weights), _Workspace(longest)

    def filters(self, spectra: Array, lifts: Array, level: float, dry: bool, strength: float) -> Array:
        """The network hears each frame times its lift, over `level`. The filters are for the frames as they are."""
        work, (frames, bins) = self._work, spectra.shape
        features, tapped = work.features[:frames], min(bins, LOW_BINS)
        studio.describe(spectra.view(np.float32), (lifts / level).astype(np.float32), work.room, features)
        for zone in self._zones:
            studio.embed(zone, features, self._places[dry], work.room, work.tokens)
        for n, block in enumerate(self._blocks):
            studio.mix(*block, frames, n % 2 == 0, work.room, work.tokens)
        for zone in self._zones:
            studio.decode(zone, work.tokens, features, work.room, work.outputs)
        filters = np.empty((frames, bins + NEIGHBOURS * tapped), np.complex64)
        studio.make_filters(
            work.outputs, lifts.astype(np.float32), strength, tapped, work.room.frame, filters.view(np.float32)
        )
        return filters


def _named(weights: Mapping[str, Array], name: str) -> Layer:
    return layer(weights[f"{name}.weight"], weights.get(f"{name}.bias"))


def _zones(weights: Mapping[str, Array]) -> list[Zone]:
    def zone(n: int, *layout: int) -> Zone:
        gates, bias = weights[f"heads.{n}.gates.weight"], weights[f"heads.{n}.gates.bias"]
        head = layer(gates[:, :WIDTH], bias), layer(gates[:, WIDTH:]), _named(weights, f"heads.{n}.final")
        return Zone._make((*layout, _named(weights, f"embed.{n}"), *head))

    zones, token, bin_ = [], 0, 0
    for n, (count, size) in enumerate(_LOW_ZONES):
        features_at = (EDGE + bin_ - size // 2) * BIN_FEATURES
        zones.append(zone(n, token, count, features_at, size * BIN_FEATURES, bin_ * BIN_OUTPUTS, size * BIN_OUTPUTS))
        token, bin_ = token + count, bin_ + count * size
    size = TOP_BANDS // _TOP_TOKENS
    features_at = TOP_FEATURES + (EDGE - size // 2) * BAND_FEATURES
    return [*zones, zone(len(zones), token, _TOP_TOKENS, features_at, size * BAND_FEATURES, bin_ * BIN_OUTPUTS, size)]
