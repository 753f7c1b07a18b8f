"""Multi-task Bayesian compressive sensing over a K-SVD dictionary: You, Ma, Li and Zhu, 2017.

A few consecutive frames are coded together, sharing one variance for each atom; what the sparse
code cannot explain is noise. The tuned form keeps every measurement, whitens the noise, aligns
the frames' phases, and makes the group's code and power the speech estimate of a Wiener gain. It keeps
noise that is itself sparse, such as tones that come and go.

A frame's spectrum is an orthonormal transform of its samples, so the coding is done there, and
needs no resampling to the dictionary's rate.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..arrays import Array, aligned, staggered, zeros
from ..dictionary.file import Dictionary, shipped
from ..kernels import rvm
from ..kernels.frames import multiply
from ..kernels.tracker import tracker
from ..kernels.usual import usual_gain
from ..kernels.whitening import align_tasks, noise_scales, wiener_gains
from ..spectral.grid import FULL_RATE
from ..spectral.stft import Frames, Framing
from .base import Setup
from .floor import TRACKER, floored, seed_floor
from .gains import GainMethod, GainRule
from .refinement import REFINEMENT, contour
from .settings import Setting, retuned

SETTINGS = {
    "gain_exponent": Setting(1.33, 0.1, 4.0, "Power of the gain: more removes more noise, and more speech"),
    "bias": Setting(2.49, 0.05, 20.0, "Scales the noise estimate", paper=1),
    "steps": Setting(36, 1, 1000, "Most steps for a group, twice that at 8 kHz; more are slower", paper=100),
    "tasks": Setting(3, 1, 8, "M_t: frames that are coded together; each adds a hop of latency"),
    "add_penalty": Setting(5.34, 0.0, 100.0, "Log likelihood that a new atom must gain", paper=0),
    "measurements": Setting(1, 0.1, 1.0, "m / n: share of random measurements kept", paper=0.5),
    "whiten": Setting(1, 0, 1, "1 whitens the noise; 0 takes it to be white already", paper=0),
    "wiener": Setting(1, 0, 1, "1 makes a Wiener gain from the estimate; 0 outputs the estimate", paper=0),
    "prior_shape": Setting(500, 0.0, 10000.0, "a of the Gamma prior on the noise precision", paper=10),
    "prior_rate": Setting(500, 0.001, 10000.0, "b of that prior", paper=1),
    "tolerance": Setting(0.0424, 1e-4, 100.0, "Least gain that is worth another step", paper=0.01),
    "largest_snr": Setting(88.8, 10.0, 10000.0, "Power ratio at which the whitened signal is limited", paper=1000),
    "spread": Setting(0.914, 0.0, 10.0, "Weight of the shared variances in the speech power"),
    "ahead": Setting(0.897, 0.0, 10.0, "Weight there of the next frame's code, within a group"),
    "posterior": Setting(0.0152, 0.0, 1.0, "Weight of the bin's own power in the prior SNR"),
    "posterior_ahead": Setting(0.0617, 0.0, 1.0, "And of its power in the group's next frame"),
    "envelope": Setting(0.0808, 0.0, 1.0, "Weight of the neighbouring bins in the prior SNR"),
    "envelope_rate": Setting(0.0545, 0.01, 1.0, "How fast that weight falls, per bin"),
    "alpha": Setting(0.626, 0.0, 0.999, "Weight of the last frame in the prior SNR"),
    "prior_floor": Setting(0.106, 1e-6, 1.0, "Least prior SNR"),
    "oversubtraction": Setting(1.19, 0.05, 20.0, "Scales the noise in the Wiener gain"),
    "refine_group": Setting(1.15, 0.0, 4.0, "Power of 1 + the group's mean SNR in the final SNR", paper=0),
    "refine_shared": Setting(0.623, 0.0, 4.0, "Power of 1 + the shared variances' SNR, which divides", paper=0),
} | retuned(
    TRACKER | REFINEMENT,
    seed_quantile=0.2,
    seed_bias=1.8,
    tracker_rate=0.0693,
    tracker_smoothing=0.344,
    tracker_threshold=3.98,
    tracker_slope=1.04,
    tracker_patience=0.784,
    tracker_rise=0.005,
    refine_scale=1.01,
    refine_prior=0.742,
    refine_usual=1.48,
    refine_overall=0.924,
    usual_rate=0.00951,
    contour_0=-5,
    contour_60=0.5,  # a fit takes this lower, but a deep voice starts here
    contour_150=0.69,
    contour_350=0.42,
    contour_550=0.28,
    contour_900=-0.13,
    contour_1300=0.09,
    contour_2500=0.67,
    contour_3500=0.43,
    contour_8000=0,
)


class Model(NamedTuple):
    """A dictionary in the bins of one stream."""

    atoms: Array  # Ψ, a row an atom
    sensing: Array | None  # Φ, transposed; None for the identity
    columns: Array  # Θ
    gram: Array


def _framing(dictionary: Dictionary) -> Framing:
    duration = 1000 * dictionary.atoms.shape[1] / dictionary.rate
    return Framing(hop_ms=duration / 2, fft_ms=duration)


@lru_cache(maxsize=8)
def _model(dictionary: Dictionary, bins: int, share: float) -> Model:
    spectra = np.fft.rfft(dictionary.atoms, _framing(dictionary).size(dictionary.rate), norm="ortho")[:, :bins]
    atoms = aligned((spectra * np.float32(np.sqrt(2))).view(np.float32))
    sensing, measured = None, atoms
    if share < 1:
        gaussian = np.random.default_rng(0).normal(size=(2 * bins, max(round(share * 2 * (bins - 1)), 1)))
        sensing = aligned(np.linalg.qr(gaussian)[0])
        measured = atoms @ sensing
    return Model(atoms, sensing, staggered(measured.T), aligned(measured @ measured.T))


class MtBcs(GainMethod):
    table = SETTINGS
    presets = ("tuned", "paper")
    kinds = ("ksvd",)
    max_reduction = 33.0

    def prepare(self, rate: int) -> None:
        names = ["speech-paper.ksvd"] if self.preset == "paper" else ["speech-narrow.ksvd", "speech-wide.ksvd"]
        offered = self.dictionaries or [shipped(name) for name in names]

        def suitability(each: Dictionary) -> tuple[float, ...]:
            """Most of the recording's band, then least beyond it, then the longest frame."""
            return min(each.rate, rate), -each.rate, each.atoms.shape[1]

        best = max(offered, key=suitability)
        self._candidates = [each for each in offered if suitability(each) == suitability(best)]
        self.framing, self.top_hz, self.lookahead = _framing(best), best.rate / 2, int(self.settings.tasks) - 1
        for name in "tracker_rate", "tracker_rise":  # they are stated for hops of 16 ms
            self.settings[name] = min(self.settings[name] * self.framing.hop_ms / 16, 1)
        self.settings["steps"] *= max(FULL_RATE / best.rate, 1)  # a narrow dictionary's steps are cheaper
        if self.preset == "paper":
            self.max_reduction = np.inf

    def begin(self, setup: Setup) -> GainRule:
        def recovery(dictionary: Dictionary) -> _Recovery:
            return _Recovery(
                self, _model(dictionary, setup.opening.power.shape[1], float(self.settings.measurements)), setup.opening
            )

        def evidence(dictionary: Dictionary) -> float:
            (trial := recovery(dictionary))(setup.opening)
            return trial.likelihood

        chosen = max(self._candidates, key=evidence) if len(self._candidates) > 1 else self._candidates[0]
        if len(self.dictionaries) > 1:
            setup.remark(f"picked the dictionary {chosen.name}")
        return recovery(chosen)


class _Recovery:
    """One channel, whose frames wait for their group to fill."""

    def __init__(self, method: MtBcs, model: Model, opening: Frames) -> None:
        self._settings, self._model, self._tasks, self.likelihood = method.settings, model, method.lookahead + 1, 0.0
        bins, count = opening.power.shape[1], len(model.atoms)
        self._machine = rvm.machine(self._tasks, count, int(self._settings.steps))
        self._floor = tracker(seed_floor(floored(opening.power), self._settings))
        self._usual = usual_gain(contour(self._settings, np.arange(bins) * 1000 / method.framing.fft_ms))
        self._work, self._agreement = zeros(5, bins), zeros(2, bins + 2)
        self._waiting = zeros(0, 2 * bins)

    def __call__(self, frames: Frames) -> Array:
        scales = np.empty_like(frames.power)
        noise_scales(self._floor, floored(frames.power), self._settings, scales)
        whitened = np.concatenate((self._waiting, (frames.spectra * scales).view(np.float32)))
        whole = len(whitened) - len(whitened) % self._tasks
        self._waiting = whitened[whole:]
        return self._recovered(whitened[:whole]) if whole else scales[:0]

    def _recovered(self, whitened: Array) -> Array:
        atoms, sensing, columns, gram = self._model
        if self._settings.wiener:  # which uses only the estimate's power, so phases may change
            align_tasks(whitened, self._tasks, self._agreement)
        measurements = whitened
        if sensing is not None:
            multiply(whitened, sensing, measurements := zeros(len(whitened), sensing.shape[1]))
        estimates, prior_powers = np.zeros_like(whitened), np.zeros_like(whitened[:: self._tasks])
        multiply(measurements, columns, projections := zeros(len(whitened), len(atoms)))
        self.likelihood += rvm.recover(
            self._machine, gram, atoms, measurements, projections, self._settings, estimates, prior_powers
        )
        if self._settings.wiener:
            gains = np.empty((len(whitened), whitened.shape[1] // 2), np.float32)
            wiener_gains(self._usual, self._work, whitened, estimates, prior_powers, self._settings, gains)
            return gains
        seen = whitened.view(np.complex64)
        # Not `*`: on large arrays NumPy swaps its operands to reuse the temporary, which rounds differently.
        ratio: Array = np.multiply(estimates.view(np.complex64), seen.conj()) / (np.abs(seen) ** 2 + np.float32(1e-6))
        return ratio
