"""Local-sparsity online NMF: Jeon and Kim, Interspeech 2016.

Each frame is split over fixed speech atoms and adaptive noise atoms; the split drives a
decision-directed Wiener gain, ξ / (1 + ξ); and what that gain rejects teaches the noise atoms.
The tuned form also gives the model a tracked noise floor, so that its atoms need explain only what
rises above it. It fails on noise that looks like speech for a frame: babble, keys, barks.
"""

import numpy as np

from ..arrays import Array, aligned, zeros
from ..kernels.online_nmf import LocalSparsity, State, online_gains
from ..kernels.tracker import tracker
from .base import Setup
from .floor import TRACKER, seed_floor
from .gains import GainRule
from .settings import Setting
from .spectral_nmf import Atoms, SpectralNmf, learner

SETTINGS = {
    "iterations": Setting(2, 1, 200, "Updates of the activations per frame", paper=25),
    "taught_iterations": Setting(12, 1, 200, "The same, with noise atoms from --noise or --dict", paper=25),
    "warm_start": Setting(0.68, 0.0, 0.99, "Share of the last frame's activations to start from", paper=0),
    "speech_sparsity": Setting(0.0823, 0.0, 100.0, "μ for speech atoms", paper=5),
    "noise_sparsity": Setting(1.71, 0.0, 100.0, "μ for noise atoms", paper=5),
    "taught_sparsity": Setting(0.4, 0.0, 100.0, "μ for noise atoms from --noise or --dict", paper=5),
    "whitening": Setting(0.169, 0.0, 1.0, "How far quiet bands count as much as loud ones", paper=0),
    "anchor": Setting(0.795, 0.0, 4.0, "Weight of the tracked noise floor in the model", paper=0),
    "local_sparsity": Setting(0.278, 0.0, 1.0, "Weight of q in the prior SNR; 0 turns it off", paper=1),
    "sparsity_bands": Setting(4, 2, 512, "K_q: neighbouring bands in q", paper=60),
    "sparsity_frames": Setting(1, 0, 100, "I_q: past frames in q", paper=10),
    "alpha": Setting(0.343, 0.0, 0.999, "α: weight of the last frame in the prior SNR", paper=0.3),
    "gamma": Setting(0.328, 0.0, 0.999, "γ: smoothing of the noise estimate", paper=0.85),
    "beta_slope": Setting(0.0481, 0.0, 10.0, "Growth of β per dB by which noise dominates", paper=1),
    "beta_offset": Setting(22.5, -40.0, 40.0, "Noise dominance, in dB, past which β exceeds 1", paper=1),
    "bias": Setting(4.25, 0.05, 20.0, "Scales the noise in the prior SNR", paper=1),
    "prior_floor": Setting(0.00456, 1e-6, 1.0, "Least prior SNR ξ", paper=0.0031),
    "gain_exponent": Setting(0.539, 0.1, 4.0, "Amplitude gain as a power of ξ / (1 + ξ)", paper=0.5),
    "feedback": Setting(1.88, 0.1, 4.0, "The same, for the speech power that the next frame sees", paper=1),
    "epsilon": Setting(3.05, 0.0, 100.0, "ε: higher lets more frames teach the noise atoms", paper=2),
    "adaptive_atoms": Setting(16, 1, 8192, "Noise atoms that may learn", paper=50),
    "learn_rate": Setting(0.284, 0.0, 1.0, "Step of the atom update; 0 turns adaptation off", paper=1),
    "learn_frames": Setting(16, 1, 1000, "M: frames stacked for learning", paper=100),
    "learn_every": Setting(16, 1, 1000, "Stacked frames between updates", paper=10),
    "learn_iterations": Setting(1, 1, 100, "Iterations of each update", paper=10),
} | TRACKER


class NmfOnline(SpectralNmf):
    table = SETTINGS
    presets = ("tuned", "paper")
    max_reduction = 40.0

    def state(self, opening: Array, sample: Array | None) -> tuple[State, Atoms]:
        """A channel's state, from the band power of its opening."""
        s, bands = self.settings, opening.shape[1]
        atoms = self.atoms(bands, sample, int(s.adaptive_atoms))
        # Two updates leave some of the speech in every noise atom. The gain is tuned for that, but not for more atoms.
        iterations = s.taught_iterations if atoms.taught else s.iterations
        fixed_sparsity = s.taught_sparsity if atoms.taught else s.noise_sparsity
        floor = seed_floor(opening, s)
        state = State(
            self.separation(atoms, iterations, s.speech_sparsity, s.noise_sparsity, fixed_sparsity),
            learner(atoms, int(s.learn_frames)),
            _local_sparsity(bands, int(s.sparsity_bands) // 2, int(s.sparsity_frames) + 1),
            tracker(floor),
            smoothed_noise=aligned(floor),
            previous_speech=aligned(np.maximum(opening[0] - floor, 0)),
            reference=zeros(bands),
        )
        return state, atoms

    def begin(self, setup: Setup) -> GainRule:
        state, _ = self.state(self.grid.band_power(setup.opening.power), setup.sample_power)
        return self.banded(lambda power, gains: online_gains(state, power, self.settings, gains))


def _local_sparsity(bands: int, reach: int, frames: int) -> LocalSparsity:
    band = np.arange(bands)
    neighbours = np.minimum(band + reach, bands - 1) - np.maximum(band - reach, 0) + 1
    return LocalSparsity(
        history=zeros(frames, bands),
        position=np.zeros(1, np.int64),
        sums=zeros(2, bands + 2 * reach),
        windows=zeros(2, bands),
        cells=aligned(np.sqrt(neighbours * frames)),
        q=zeros(bands),
    )
