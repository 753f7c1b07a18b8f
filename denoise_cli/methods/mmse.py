"""MMSE short-time spectral amplitude estimation: Ephraim and Malah, 1984. It removes only steady noise."""

import numpy as np

from ..arrays import Array, aligned
from ..kernels.statistical import mmse_gains
from ..kernels.tracker import tracker
from ..spectral.stft import Frames
from .base import Setup
from .floor import TRACKER, floored, seed_floor
from .gains import GainMethod, GainRule
from .settings import Setting, retuned

DECISION_DIRECTED = {
    "bias": Setting(4.67, 0.05, 20.0, "Scales the noise estimate: more removes more noise, and more speech"),
    "alpha": Setting(0.66, 0.0, 0.999, "Weight of the last frame in the prior SNR"),
    "prior_floor": Setting(0.00342, 1e-6, 1.0, "Least prior SNR"),
}


def first_snr(power: Array, floor: Array) -> Array:
    """Stands in for the frame before the first, so that speech which starts at once is not faded in."""
    return aligned(np.maximum(power[0] / floor - 2, 0))


class Mmse(GainMethod):
    table = DECISION_DIRECTED | retuned(
        TRACKER,
        seed_quantile=0.0478,
        seed_bias=2.67,
        tracker_rate=0.0407,
        tracker_smoothing=0.352,
        tracker_threshold=3.68,
        tracker_slope=1.03,
        tracker_patience=0.93,
        tracker_rise=0.00276,
    )
    max_reduction = 30.0

    def begin(self, setup: Setup) -> GainRule:
        floor = tracker(seed_floor(floored(setup.opening.power), self.settings))
        previous = first_snr(setup.opening.power, floor.noise)

        def estimate(frames: Frames) -> Array:
            gains = np.empty_like(frames.power)
            mmse_gains(floor, previous, floored(frames.power), self.settings, gains)
            return gains

        return estimate
