"""What the NMF methods share: choosing the atoms, and fitting them to a channel."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from ..arrays import Array, aligned, zeros
from ..dictionary.file import Dictionary, shipped
from ..dictionary.nmf import learn_atoms, unit_norm
from ..errors import DenoiseError
from ..kernels.nmf import factors
from ..kernels.online_nmf import Learner, Separation
from ..spectral.grid import GRIDS
from ..spectral.stft import Frames
from .gains import GainMethod, GainRule

_SAMPLE_ATOMS, _SAMPLE_ITERATIONS, _SAMPLE_SPARSITY = 16, 20, 0.5


class Atoms(NamedTuple):
    speech: Array
    adaptive: Array
    fixed: Array
    taught: bool  # the noise atoms come from the user, so they can be trusted


class SpectralNmf(GainMethod):
    kinds: ClassVar[tuple[str, ...]] = ("nmf", "exemplar")
    teachable = True

    def prepare(self, rate: int) -> None:
        preset, dictionaries = self.preset, self.dictionaries
        self.grid = GRIDS[preset]
        self.framing = self.grid.framing
        for given in dictionaries:
            if given.preset != preset:
                raise DenoiseError(f"{given.name}: it was trained for --preset {given.preset}, not {preset}")
        speech = [given for given in dictionaries if given.role == "speech"] or [self.default_dictionary("speech")]
        self._speech = np.concatenate([given.atoms for given in speech])
        self._noise = [given.atoms for given in dictionaries if given.role == "noise"]
        self.top_hz = min(self.top_hz, max(given.rate for given in speech) / 2)

    def default_dictionary(self, role: str) -> Dictionary:
        return shipped(f"{role}.nmf" if self.preset == "tuned" else f"{role}-{self.preset}.nmf")

    def atoms(self, bands: int, sample: Array | None, adaptive: int) -> Atoms:
        """Unit-norm atoms in a channel's bands. What the user taught is never unlearned: copies adapt."""

        def cut(atoms: Array) -> Array:
            return unit_norm(atoms[:, :bands] + np.float32(1e-7))

        noise = cut(np.concatenate(self._noise or [self.default_dictionary("noise").atoms]))
        taught = [noise] if self._noise else []
        if sample is not None:
            frames, rng = self.grid.observed(sample)[:, :bands], np.random.default_rng(0)
            taught.append(cut(learn_atoms(frames, _SAMPLE_ATOMS, _SAMPLE_ITERATIONS, _SAMPLE_SPARSITY, rng).atoms))
        fixed = np.concatenate(taught) if taught else noise[adaptive:]
        return Atoms(cut(self._speech), noise[:adaptive], fixed, bool(taught))

    def separation(
        self, atoms: Atoms, iterations: float, speech_sparsity: float, noise_sparsity: float, fixed_sparsity: float
    ) -> Separation:
        groups, bands = atoms[:3], atoms.speech.shape[1]
        sparsity = np.repeat([speech_sparsity, noise_sparsity, fixed_sparsity], [len(group) for group in groups])
        frame = factors(np.concatenate(groups), 1)
        return Separation(
            frame,
            aligned(sparsity[None]),
            int(iterations),
            len(atoms.speech),
            self.grid.exponent == 1,
            zeros(1, bands),
            zeros(1, bands),
        )

    def banded(self, fill: Callable[[Array, Array], None]) -> GainRule:
        """A gain rule from a kernel that fills gains from power, both in bands."""

        def estimate(frames: Frames) -> Array:
            power = self.grid.band_power(frames.power)
            fill(power, gains := np.empty_like(power))
            return self.grid.spread(gains, frames.power.shape[1])

        return estimate


def learner(atoms: Atoms, frames: int) -> Learner:
    stack = factors(np.concatenate((atoms.adaptive, atoms.fixed)), frames)
    return Learner(stack, zeros(len(atoms.adaptive)), np.zeros(1, np.int64))
