"""Multi-band spectral subtraction: Kamath and Loizou, 2002.

|S|² = |Y|² − α δ |D|², with α from each band's SNR. It leaves musical noise, and removes only steady noise.
"""

import numpy as np

from ..arrays import Array, aligned
from ..kernels.statistical import subtraction_gains
from ..kernels.tracker import tracker
from ..spectral.stft import Frames
from .base import Setup
from .floor import TRACKER, floored, seed_floor
from .gains import GainMethod, GainRule
from .settings import Setting, retuned


class Specsub(GainMethod):
    table = {
        "bias": Setting(1.13, 0.05, 20.0, "Scales the noise estimate: more removes more noise, and more speech"),
        "spectral_floor": Setting(0.04, 0.0, 1.0, "β: least share of the power kept"),
        "smoothing": Setting(0.441, 0.0, 0.99, "Smoothing of the noisy spectrum"),
        "bands": Setting(8, 1, 64, "Evenly spaced bands"),
    } | retuned(
        TRACKER,
        seed_quantile=0.0654,
        seed_bias=1.22,
        tracker_rate=0.128,
        tracker_smoothing=0.482,
        tracker_threshold=4.13,
        tracker_slope=2.42,
        tracker_patience=0.804,
        tracker_rise=0.0125,
    )
    max_reduction = 34.0

    def begin(self, setup: Setup) -> GainRule:
        power = floored(setup.opening.power)
        floor, smoothed = tracker(seed_floor(power, self.settings)), aligned(power[0])
        edges = np.linspace(0, power.shape[1], int(self.settings.bands) + 1).astype(np.int64)
        hertz = (edges[1:] - 1) * 1000 / self.framing.fft_ms
        tweaks = aligned(np.select([hertz <= 1000, hertz <= hertz[-1] - 2000], [1, 2.5], 1.5))  # the paper's δ

        def estimate(frames: Frames) -> Array:
            gains = np.empty_like(frames.power)
            subtraction_gains(floor, smoothed, edges, tweaks, floored(frames.power), self.settings, gains)
            return gains

        return estimate
