"""IMCRA noise estimation (Cohen, 2003) with the optimally modified log-spectral amplitude gain.

G = G_LSA^p · G_min^(1 − p), where p is the probability of speech. It removes only noise that is
steady for longer than its window of minima.
"""

import numpy as np

from ..arrays import Array
from ..kernels.imcra import imcra, omlsa_gains
from ..spectral.stft import Frames
from .base import Setup
from .floor import SEED, floored, seed_floor
from .gains import GainMethod, GainRule
from .mmse import DECISION_DIRECTED, first_snr
from .settings import Setting, retuned

_IMCRA = {
    "absent_gain": Setting(0.0281, 0.001, 1.0, "G_min: the gain where there is no speech"),
    "noise_rate": Setting(0.0274, 0.0, 1.0, "1 − α_d: how far the noise moves to a frame without speech"),
    "smoothing": Setting(0.877, 0.0, 0.99, "α_s: smoothing of the spectrum whose minima are tracked"),
    "subwindow_frames": Setting(10, 1, 200, "V: frames in each of the eight sub-windows of minima"),
    "minimum_bias": Setting(3.41, 0.5, 10.0, "B_min: the mean over the minimum, in noise"),
}


class Omlsa(GainMethod):
    table = retuned(
        DECISION_DIRECTED | _IMCRA | SEED,
        alpha=0.78,
        prior_floor=0.0162,
        bias=3.78,
        seed_quantile=0.14,
        seed_bias=1.01,
    )
    max_reduction = 18.0

    def begin(self, setup: Setup) -> GainRule:
        floor = seed_floor(floored(setup.opening.power), self.settings)
        state = imcra(floor, first_snr(setup.opening.power, floor))

        def estimate(frames: Frames) -> Array:
            gains = np.empty_like(frames.power)
            omlsa_gains(state, floored(frames.power), self.settings, gains)
            return gains

        return estimate
