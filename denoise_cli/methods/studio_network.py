"""Studio's network, from spectra to their filters.

A frame becomes 36 tokens. Twelve blocks mix them along time and along frequency in turn. Then each
token gives its bins a gain and complex taps, or above 8 kHz gives its bands a gain.
"""

import threading
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache

import numpy as np

from ..arrays import Array, aligned, zeros
from ..dictionary.weights import shipped_weights
from ..kernels import studio
from ..kernels.frames import NEIGHBOURS
from ..kernels.integer import ROW_STEP, Layer, layer, rows
from ..kernels.studio import (
    BAND_BINS,
    BAND_FEATURES,
    BIN_FEATURES,
    BIN_OUTPUTS,
    BLOCKS,
    CHUNK,
    CUE_GAIN,
    EDGE,
    LOW_BINS,
    LOW_ZONES,
    STATE,
    TOKENS,
    TOP_BANDS,
    TOP_FEATURES,
    TOP_ZONE,
    VOICE_BINS,
    WIDTH,
    Layers,
    Scratch,
    Zone,
)

# Audio of up to so many bins, 8 and 16 kHz, leaves the highest tokens empty. Leaving most of those out changes
# validation scores by under 0.005 PESQ and 0.03 dB.
_NARROW_TOKENS = (LOW_BINS // 2 + 1, 27), (LOW_BINS + 1, 33)


@cache
class _Workspace(threading.local):
    """A thread's arrays for up to `frames` frames, kept between calls: fresh memory would cost a tenth of the time."""

    def __init__(self, frames: int) -> None:
        lane, widest = max(frames, studio.LIVE_FRAMES * TOKENS) + ROW_STEP, WIDTH + 2 * LOW_ZONES[-1][1] * BIN_FEATURES
        self.scratch = Scratch(
            features=zeros(frames, TOP_FEATURES + (TOP_BANDS + 2 * EDGE) * BAND_FEATURES),
            tokens=zeros((frames + ROW_STEP) * TOKENS, WIDTH),
            outputs=zeros(frames, LOW_BINS * BIN_OUTPUTS + TOP_BANDS),
            lane=rows(lane, WIDTH),
            chunk=rows(CHUNK, widest),
            gathered=zeros(CHUNK, widest),
            gates=zeros(CHUNK, 3 * STATE),
            mixed=zeros(lane, 2 * STATE),
            states=zeros(TOKENS, STATE),
            frame=zeros(2 * (LOW_BINS + TOP_BANDS * BAND_BINS)),
            sizes=zeros(3, LOW_BINS + TOP_BANDS * BAND_BINS),
            phasors=zeros(2, frames + 2, LOW_BINS + 1),
        )


class Network:
    """One of the two sets of weights, told what the user asks. It takes up to `longest` frames of `bins` bins."""

    def __init__(self, live: bool, dry: float, main_voice: bool, bins: int, longest: int) -> None:
        self._live, self._longest, self._workspace = live, longest, _Workspace(longest)
        used = next((tokens for most, tokens in _NARROW_TOKENS if bins <= most), TOKENS)
        self._layers = _layers("studio-live" if live else "studio", dry, main_voice, used)

    def filters(self, spectra: Array, scales: Array, memory: Array, strength: float) -> Array:
        """The network hears each frame times its scale. The filters are for the frames as they are.

        Live, `memory` is updated, and the first and last frames get no filters.
        """
        (frames, bins), scratch = spectra.shape, self._workspace.scratch
        if frames > self._longest:  # the kernels would write past their arrays
            raise ValueError(f"{frames} frames are more than the network has room for")
        studio.infer(self._layers, spectra.view(np.float32), scales, memory, self._live, scratch)
        # The live weights were taught to filter the frames as they are, and the others to filter them as heard.
        heard, tapped = np.ones(frames - 2, np.float32) if self._live else scales, min(bins, LOW_BINS)
        filters = np.empty((len(heard), bins + NEIGHBOURS * tapped), np.complex64)
        studio.make_filters(scratch.outputs, heard, strength, tapped, scratch.frame, filters.view(np.float32))
        return filters


def empty_memory() -> Array:
    return zeros(BLOCKS, TOKENS, STATE)


def voice_power(spectra: Array) -> Array:
    """Each frame's mean power in the bins that set the level."""
    parts = spectra[:, VOICE_BINS].view(np.float32)
    power: Array = np.einsum("tk,tk->t", parts, parts).astype(np.float64) / (VOICE_BINS.stop - VOICE_BINS.start)
    return power


@lru_cache(8)
def _layers(name: str, dry: float, main_voice: bool, used: int) -> Layers:
    """What is asked never changes within a recording, so it goes into the biases."""
    weights, asked = shipped_weights(name).arrays, np.array([dry, not main_voice, main_voice], np.float32)

    def stacked(part: str) -> Array:
        return np.stack([weights[f"blocks.{n}.{part}"] for n in range(BLOCKS)])

    gates = stacked("gates.weight")
    bias = stacked("gates.bias") + CUE_GAIN * np.einsum("a,baw,bgw->bg", asked, stacked("cues"), gates)
    return Layers(
        places=aligned(weights["place"][:used] + dry * weights["dry"]),
        gates=layer(gates.reshape(-1, WIDTH), bias.ravel()),
        outs=layer(stacked("out.weight").reshape(-1, 2 * STATE)),
        zones=tuple(zone._replace(tokens=min(zone.tokens, max(used - zone.first, 0))) for zone in _zones(weights)),
    )


def _zones(weights: Mapping[str, Array]) -> Iterator[Zone]:
    def layers(n: int) -> Iterator[Layer]:
        for name in f"embed.{n}", f"heads.{n}.gates", f"heads.{n}.final":
            yield layer(weights[f"{name}.weight"], weights.get(f"{name}.bias"))

    token, bin_ = 0, 0
    for n, (tokens, size) in enumerate(LOW_ZONES):
        features = (EDGE + bin_ - size // 2) * BIN_FEATURES, size * BIN_FEATURES
        yield Zone(token, tokens, *features, bin_ * BIN_OUTPUTS, size * BIN_OUTPUTS, *layers(n))
        token, bin_ = token + tokens, bin_ + tokens * size
    tokens, size = TOP_ZONE
    features = TOP_FEATURES + (EDGE - size // 2) * BAND_FEATURES, size * BAND_FEATURES
    yield Zone(token, tokens, *features, bin_ * BIN_OUTPUTS, size, *layers(len(LOW_ZONES)))
