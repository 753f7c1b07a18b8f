"""Local-sparsity online NMF: Jeon and Kim, Interspeech 2016.

Each frame is split over fixed speech atoms and adaptive noise atoms; the split drives a
decision-directed Wiener gain, ξ / (1 + ξ); and what that gain rejects teaches the noise atoms.
The tuned form also gives the model a tracked noise floor, so that its atoms need explain only what
rises above it, and refines ξ in a second pass. Its atoms and settings were trained together, through
the method itself. It fails on noise that looks like speech for a frame, such as babble and barks.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Array, aligned, zeros
from ..kernels.online_nmf import LocalSparsity, State, online_gains
from ..kernels.tracker import tracker
from ..kernels.usual import usual_gain
from ..spectral.grid import FULL_RATE
from .base import Setup
from .floor import TRACKER, seed_floor
from .gains import GainRule
from .refinement import REFINEMENT, contour
from .settings import Setting
from .spectral_nmf import Atoms, SpectralNmf, learner

SETTINGS = {
    "gain_exponent": Setting(1.33, 0.1, 4.0, "Power of the gain: more removes more noise, and more speech", paper=0.5),
    "bias": Setting(2.54, 0.05, 20.0, "Scales the noise in the prior SNR", paper=1),
    "learn_rate": Setting(0.976, 0.0, 1.0, "How fast the noise atoms adapt; 0 turns adaptation off", paper=1),
    "local_sparsity": Setting(1, 0.0, 1.0, "How far flat bursts, such as clicks, are held down; 0 is off", paper=1),
    "iterations": Setting(4, 1, 200, "Updates of the activations per frame; more are slower", paper=25),
    "taught_iterations": Setting(12, 1, 200, "The same, with noise atoms from --noise or --dict", paper=25),
    "warm_start": Setting(0.537, 0.0, 0.99, "Share of the last frame's activations to start from", paper=0),
    "speech_sparsity": Setting(0.264, 0.0, 100.0, "μ, the cost of using an atom, for speech atoms", paper=5),
    "noise_sparsity": Setting(1.17, 0.0, 100.0, "μ for the noise atoms that adapt", paper=5),
    "fixed_sparsity": Setting(0.0996, 0.0, 100.0, "μ for the shipped noise atoms that do not adapt", paper=5),
    "taught_sparsity": Setting(0.15, 0.0, 100.0, "μ for noise atoms from --noise or --dict", paper=5),
    "whitening": Setting(0.458, 0.0, 1.0, "How far quiet bands count as much as loud ones", paper=0),
    "anchor": Setting(0.625, 0.0, 4.0, "Weight of the tracked noise floor in the model", paper=0),
    "sparsity_bands": Setting(32, 2, 512, "K_q: neighbouring bands in the local sparsity q", paper=60),
    "sparsity_frames": Setting(0, 0, 100, "I_q: past frames in q", paper=10),
    "sparsity_margin": Setting(0.169, 0.0, 20.0, "q measures what exceeds this many floors; at 0, the split", paper=0),
    "sparsity_full": Setting(0.24, 0.01, 1.0, "The q that gives full confidence in the speech", paper=1),
    "alpha": Setting(0.0657, 0.0, 0.999, "α: weight of the last frame in the prior SNR", paper=0.3),
    "gamma": Setting(0.629, 0.0, 0.999, "γ: smoothing of the noise estimate", paper=0.85),
    "beta_slope": Setting(0.0271, 0.0, 10.0, "Growth of β per dB by which noise dominates", paper=1),
    "beta_offset": Setting(5.01, -40.0, 40.0, "Noise dominance, in dB, past which β exceeds 1", paper=1),
    "prior_floor": Setting(0.00155, 1e-6, 1.0, "Least prior SNR ξ", paper=0.0031),
    "feedback": Setting(3.27, 0.1, 4.0, "Power of the Wiener gain on the speech that the next frame sees", paper=1),
    "epsilon": Setting(3, 0.0, 100.0, "ε: higher lets more frames teach the noise atoms", paper=2),
    "forgetting": Setting(0.0442, 0.0, 1.0, "How far each update pulls the noise atoms back to their start", paper=0),
    "trust": Setting(0.992, 0.0, 1.0, "How much of its μ an atom that has learnt is spared", paper=0),
    "trust_level": Setting(0.00174, 0.0, 1.0, "Noise heard, over the frame's level, that earns half of that trust"),
    "purity": Setting(
        6.8, 0.0, 20.0, "A frame teaches by the noise's share of it, to this power; doubled at 8 kHz", paper=0
    ),
    "inertia": Setting(0.859, 0.0, 4.0, "How far what an atom has heard slows its learning", paper=0),
    "voice_bands": Setting(8, 0, 128, "The lowest bands, 31 Hz each, where the noise atoms may not grow", paper=0),
    "adaptive_atoms": Setting(16, 1, 8192, "Noise atoms that may learn", paper=50),
    "learn_frames": Setting(8, 1, 1000, "M: frames stacked for learning", paper=100),
    "learn_every": Setting(8, 1, 1000, "Stacked frames between updates", paper=10),
    "learn_refits": Setting(1, 0, 100, "Fits of the adaptive atoms alone to the stack, before an update", paper=0),
    "learn_iterations": Setting(2, 1, 100, "Iterations of each update", paper=10),
    **TRACKER,
    "seed_bias": replace(TRACKER["seed_bias"], tuned=5.4, paper=TRACKER["seed_bias"].tuned),
    **REFINEMENT,
    "refine_split": Setting(3.04, 0.0, 4.0, "Power of the split's 1 + speech / noise", paper=0),
    "refine_steady": Setting(0.533, 0.0, 4.0, "Power of two frames' mean level over this frame's", paper=0),
}


class NmfOnline(SpectralNmf):
    table = SETTINGS
    presets = ("tuned", "paper")
    max_reduction = 40.0
    shipped_as = "{role}-online.nmf"  # trained through this method, to tell speech from noise

    def prepare(self, rate: int) -> None:
        super().prepare(rate)
        self.settings["purity"] *= max(FULL_RATE / rate, 1)  # in a narrow band, more speech passes for noise

    def state(self, opening: Array, sample: Array | None) -> tuple[State, Atoms]:
        """A channel's state, from the band power of its opening."""
        settings, bands = self.settings, opening.shape[1]
        atoms = self.atoms(bands, sample, int(settings.adaptive_atoms))
        # A few updates leave some speech in every noise atom. The gain is tuned for that, but not for more atoms.
        iterations = settings.taught_iterations if atoms.taught else settings.iterations
        fixed_sparsity = settings.taught_sparsity if atoms.taught else settings.fixed_sparsity
        floor = seed_floor(opening, settings)
        state = State(
            self.separation(atoms, iterations, fixed_sparsity),
            learner(atoms, int(settings.learn_frames)),
            _local_sparsity(bands, int(settings.sparsity_bands) // 2, int(settings.sparsity_frames) + 1),
            tracker(floor),
            smoothed_noise=aligned(floor),
            previous_speech=aligned(np.maximum(opening[0] - floor, 0)),
            prior_snr=zeros(bands),
            rejected=zeros(bands),
        )
        return state, atoms

    def begin(self, setup: Setup) -> GainRule:
        opening = self.grid.band_power(setup.opening.power)
        state, _ = self.state(opening, setup.sample_power)
        usual, last_power = usual_gain(contour(self.settings, self.grid.hertz[: opening.shape[1]])), aligned(opening[0])
        return self.banded(lambda power, gains: online_gains(state, usual, last_power, power, self.settings, gains))


def _local_sparsity(bands: int, reach: int, frames: int) -> LocalSparsity:
    band = np.arange(bands)
    neighbours = np.minimum(band + reach, bands - 1) - np.maximum(band - reach, 0) + 1
    return LocalSparsity(
        history=zeros(frames, bands),
        position=np.zeros(1, np.int64),
        sums=zeros(2, bands + 2 * reach),
        runs=zeros(bands + 2 * reach),
        windows=zeros(2, bands),
        root_cells=aligned(np.sqrt(neighbours * frames)),
        q=zeros(bands),
        confidence=zeros(bands),
    )
