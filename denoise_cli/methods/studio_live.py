"""Studio's network with weights of its own for live sound, which answer within 64 ms.

The forward scans along time carry their state through the whole stream. The backward ones start again every two
frames, and the features look one frame further, so no frame waits for more than two others.
"""

import numpy as np

from ..arrays import Array, joined
from ..kernels.studio import LIVE_FRAMES, follow_level
from ..spectral.stft import Frames
from .base import Estimator, Setup
from .studio import SAMPLE_FRAMES, Studio
from .studio_network import Network, empty_memory

_MOST_FRAMES = 32 * LIVE_FRAMES  # in one call of the network


class LiveStudio(Studio):
    task_frames = 0
    hears_pairs = False
    lookahead = pause = LIVE_FRAMES

    def start(self, setup: Setup) -> Estimator:
        bins = self.framing.bins(self.rate)
        network = Network(True, setup.dry, setup.main_voice, bins, longest=_MOST_FRAMES + 2)
        stream = _Stream(self, network, empty_memory())
        if setup.sample:  # it is levelled as a stream of its own, so its level does not matter
            sample = setup.sample.spectra[-SAMPLE_FRAMES:]
            fitted = np.pad(sample[:, :bins], ((0, 0), (0, max(bins - sample.shape[1], 0))))
            _Stream(self, network, stream.memory)(Frames.of(fitted))
        return stream


class _Stream:
    """One channel. The first of the waiting frames has been answered, and stays as the next one's neighbour."""

    def __init__(self, method: LiveStudio, network: Network, memory: Array) -> None:
        self.memory, self._network, self._strength = memory, network, float(method.settings.strength)
        self._silence = Frames.silent(LIVE_FRAMES, method.framing.bins(method.rate))
        self._spectra, self._scales = self._silence.spectra[:1], np.ones(1, np.float32)
        self._level, self._no_filters = np.zeros(3), method.unchanged(0)

    def __call__(self, frames: Frames) -> Array:
        scales = np.empty(len(frames.spectra), np.float32)
        follow_level(frames.power, self._level, scales)
        return self._answer(frames.spectra, scales)

    def flush(self) -> Array:
        owed = len(self._spectra) - 1
        filters = self._answer(self._silence.spectra, np.ones(LIVE_FRAMES, np.float32))[:owed]
        self._spectra, self._scales = self._silence.spectra[:1], self._scales[:1]
        return filters

    def _answer(self, spectra: Array, scales: Array) -> Array:
        spectra, scales, answers = np.concatenate((self._spectra, spectra)), np.concatenate((self._scales, scales)), []
        while (count := min((len(spectra) - 2) // LIVE_FRAMES * LIVE_FRAMES, _MOST_FRAMES)) > 0:
            heard = slice(count + 2)
            answers.append(self._network.filters(spectra[heard], scales[heard], self.memory, self._strength))
            spectra, scales = spectra[count:], scales[count:]
        self._spectra, self._scales = spectra, scales
        return joined(answers or [self._no_filters])
