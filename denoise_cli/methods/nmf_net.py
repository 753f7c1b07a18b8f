"""The online NMF separation, with a small recurrent network in place of the rule for the gain.

A rule cannot tell a keyboard from a consonant; the network can. It sees the spectrum against the
separation's estimates, so a noise sample or a dictionary teaches it without retraining. It keeps any
one clear voice, wanted or not, and does not remove reverberation.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from ..arrays import Array
from ..dictionary.file import shipped
from ..kernels import network
from .base import Estimator, Frames, Method
from .net_features import feature_state
from .nmf_online import NmfOnline
from .settings import Setting

SETTINGS = {"strength": Setting(1, 0.1, 4.0, "Power of the gain: less keeps more speech, more removes more noise")}


@cache
def _weights() -> network.Weights:
    return network.weights(shipped("nmf-net").arrays)


class NmfNet(Method):
    table = SETTINGS
    kinds = NmfOnline.kinds
    teachable = True
    lookahead = network.LOOKAHEAD
    max_reduction = 40.0

    def prepare(self, rate: int) -> None:
        # The weights carry the settings that they were trained behind.
        self._separator = NmfOnline(rate, "tuned", shipped("nmf-net").provenance["separation"], self.dictionaries)
        self.top_hz = self._separator.top_hz

    def start(self, opening: Frames, sample: Array | None, tell: Callable[[str], object]) -> Estimator:
        features, grid = feature_state(self._separator, opening.power, sample), self._separator.grid
        memory, strength = network.memory(_weights()), float(self.settings.strength)

        def estimate(frames: Frames) -> Array:
            count, bins = frames.power.shape
            gains = np.empty((count, grid.bands), np.float32)
            network.network_gains(*features, _weights(), memory, grid.band_power(frames.power), gains)
            return grid.spread(gains if strength == 1 else gains**strength, bins)

        return estimate
