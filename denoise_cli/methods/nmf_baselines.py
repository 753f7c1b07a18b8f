"""The NMF baselines of Jeon and Kim, 2016: the same separation, with a gain of x̂ⁿ / (x̂ⁿ + d̂ⁿ).

With fixed atoms they fail on noise that the dictionary lacks; semi-supervised atoms learn speech too.
"""

import numpy as np

from ..arrays import aligned
from ..dictionary.nmf import exemplars
from ..errors import UsageError
from ..kernels.online_nmf import ratio_gains
from .base import Setup
from .gains import GainRule
from .nmf_online import SETTINGS
from .settings import Setting, record, retuned
from .spectral_nmf import SpectralNmf, learner

_FIXED = {
    name: SETTINGS[name] for name in ("iterations", "warm_start", "whitening", "speech_sparsity", "noise_sparsity")
} | {
    "bias": Setting(5.17, 0.05, 20.0, "Scales the noise estimate"),
    "smoothing": Setting(0.959, 0.0, 0.97, "Smoothing of the noise estimate"),
    "sharpness": Setting(2.94, 0.1, 6.0, "n: 2 gives a Wiener gain"),
}
_LEARNING = {
    name: SETTINGS[name] for name in ("adaptive_atoms", "learn_rate", "learn_frames", "learn_every", "learn_iterations")
}


class NmfSparse(SpectralNmf):
    """Sparse NMF with fixed dictionaries: Le Roux, Weninger and Hershey, 2015."""

    table = retuned(
        _FIXED, iterations=6, warm_start=0.299, whitening=0.0131, speech_sparsity=0.0619, noise_sparsity=0.114
    )
    max_reduction = 13.0

    def begin(self, setup: Setup) -> GainRule:
        # One kernel serves all three, so its record has the learning settings even where nothing learns.
        s = record(dict.fromkeys(_LEARNING, 0.0) | {name: self.settings[name] for name in self.table})
        power = self.grid.band_power(setup.opening.power)
        atoms = self.atoms(power.shape[1], setup.sample_power, int(s.adaptive_atoms))
        if s.adaptive_atoms and not atoms.taught:
            quietest = np.sqrt(power[np.argsort(power.sum(axis=1))[: len(power) // 3 + 1]])
            own = exemplars(quietest, int(s.adaptive_atoms), np.random.default_rng(0))
            atoms = atoms._replace(adaptive=own, fixed=atoms.fixed[:0])
        separation = self.separation(atoms, s.iterations, s.speech_sparsity, s.noise_sparsity, s.noise_sparsity)
        learning, smoothed = learner(atoms, int(s.learn_frames)), aligned(np.sqrt(power).mean(axis=0))
        estimate = self.banded(lambda power, gains: ratio_gains(separation, learning, smoothed, power, s, gains))
        estimate(setup.opening)  # so that the smoothed noise has settled by the first sample
        return estimate


class NmfExemplar(NmfSparse):
    """Sampled frames for atoms: Gemmeke, Virtanen and Hurmalainen, 2011."""

    table = retuned(
        _FIXED,
        iterations=6,
        warm_start=0.382,
        whitening=0.0926,
        speech_sparsity=0.0179,
        noise_sparsity=0.766,
        bias=4.32,
        sharpness=1.88,
    )
    max_reduction = 22.0
    kinds = ("exemplar",)

    def prepare(self, rate: int) -> None:
        if not self.dictionaries:
            raise UsageError(
                "nmf-exemplar needs --dict; make one for speech and one for noise with train-dict --exemplar"
            )
        super().prepare(rate)


class NmfSemi(NmfSparse):
    """Semi-supervised NMF, whose noise atoms are learnt from the mixture: Joder and others, 2012."""

    table = retuned(
        _FIXED | _LEARNING,
        iterations=10,
        warm_start=0.58,
        whitening=0.0385,
        speech_sparsity=0.522,
        noise_sparsity=0.147,
        bias=1.77,
        sharpness=1.51,
        adaptive_atoms=4,
        learn_frames=64,
        learn_every=8,
        learn_rate=0.161,
    )
    max_reduction = 17.0
