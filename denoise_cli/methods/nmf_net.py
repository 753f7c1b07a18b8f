"""The online NMF separation, with a small recurrent network in place of the rule for the gain.

A rule cannot tell a keyboard from a consonant; the network can. It sees the spectrum against the
separation's estimates, so a noise sample or a dictionary teaches it without retraining. It keeps any
one clear voice, wanted or not, and does not remove reverberation. A high, even note that is already
sounding when the recording starts may be taken for a machine.
"""

from functools import cache

import numpy as np

from ..arrays import Array
from ..dictionary.weights import shipped_weights
from ..kernels import network
from ..kernels.features import FEATURES, describe_frames
from ..spectral.stft import Frames
from .base import Setup
from .gains import GainMethod, GainRule
from .net_features import feature_state
from .nmf_online import NmfOnline
from .settings import STRENGTH


@cache
def _weights() -> network.Weights:
    return network.weights(shipped_weights("nmf-net").arrays)


class NmfNet(GainMethod):
    table = STRENGTH
    kinds = NmfOnline.kinds
    teachable = True
    lookahead = network.LOOKAHEAD
    max_reduction = 40.0

    def prepare(self, rate: int) -> None:
        # The weights carry the settings that they were trained behind.
        separation = shipped_weights("nmf-net").provenance["separation"]
        self._separator = NmfOnline(rate, "tuned", separation, self.dictionaries)
        self.top_hz = self._separator.top_hz

    def begin(self, setup: Setup) -> GainRule:
        state, grid = feature_state(self._separator, setup.opening.power, setup.sample_power), self._separator.grid
        memory, strength = network.memory(_weights()), float(self.settings.strength)
        early = network.LOOKAHEAD  # the network's first answers are for frames before the stream

        def estimate(frames: Frames) -> Array:
            nonlocal early
            count, bins = frames.power.shape
            gains = np.empty((count, grid.bands), np.float32)
            features = np.zeros((count, grid.bands * FEATURES), np.float32)  # zero above the channel's bandwidth
            describe_frames(*state, grid.band_power(frames.power), features)
            network.infer(_weights(), memory, features, gains)
            gains, early = gains[early:], max(early - count, 0)
            return grid.spread(gains if strength == 1 else gains**strength, bins)

        return estimate
