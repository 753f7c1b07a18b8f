"""Batches of scenes with the product's own features, each a function of its number and the seed."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from denoise_cli.arrays import Array
from denoise_cli.dictionary.corpus import active_frames, spectral_frames
from denoise_cli.dictionary.file import Dictionary
from denoise_cli.dictionary.nmf import SPARSITY, learn_atoms
from denoise_cli.kernels.features import FEATURES, describe_frames
from denoise_cli.kernels.jit import kernel
from denoise_cli.methods.net_features import feature_state
from denoise_cli.methods.nmf_online import NmfOnline
from denoise_cli.spectral.stft import Analysis, audible, power_of

from . import mixing
from .corpus import RATE, Corpus
from .quality import GRID, targets

LANES = 16
OPENING_FRAMES = 62
_describe = kernel(describe_frames.py_func)


def spectra(samples: Array, narrow: bool) -> Array:
    return np.ascontiguousarray(Analysis(GRID.framing, RATE)(samples)[:, : GRID.framing.bins(8000 if narrow else RATE)])


class Batches(Dataset):
    """Item n is (features, targets) for 16 lanes of 8 s: one long scene, or two short ones."""

    def __init__(self, corpus: Corpus, seed: int) -> None:
        self._corpus, self._seed = corpus, seed
        self._separator = cache(self._separator_for)

    def _separator_for(self, speaker: str | None) -> NmfOnline:
        if speaker is None:
            return NmfOnline()
        recording = self._corpus.speech[speaker]
        first_half = recording[: min(len(recording) // 2, 30 * RATE), None]
        frames = next(active_frames([first_half], RATE, 1, spectral_frames(GRID, RATE), "speech"))
        atoms = learn_atoms(frames, 48, 40, SPARSITY["tuned"], np.random.default_rng(0)).atoms
        return NmfOnline(dictionaries=[Dictionary("nmf", "speech", "tuned", RATE, {"atoms": atoms})])

    def example(self, scene: mixing.Scene, use_sample: bool = True) -> tuple[Array, Array]:
        noisy = spectra(scene.noisy, scene.narrow)
        power, sample = power_of(noisy), None
        if scene.sample is not None and use_sample:
            sample = power_of(spectra(scene.sample / (scene.sample.std() + 1e-20), scene.narrow))
            sample = sample[audible(sample)] if audible(sample).any() else None
        opening = power[audible(power)][:OPENING_FRAMES]
        state, context, settings = feature_state(self._separator(scene.speaker), opening, sample)
        features = np.zeros((len(power), GRID.bands, FEATURES), np.float32)
        _describe(state, context, GRID.band_power(power), settings, features.reshape(len(power), -1))
        if sample is not None and len(sample) % 8 == 1:  # as from a noise dictionary, which has no outline
            features[:, :, 5:7] = 0
        return features, targets(spectra(scene.clean, scene.narrow), noisy)

    def __getitem__(self, number: int) -> tuple[Tensor, Tensor, Tensor]:
        rng = np.random.default_rng([self._seed, number])
        features = torch.empty(512, LANES, GRID.bands, FEATURES, dtype=torch.bfloat16)
        wanted, continues = torch.empty(6, LANES, 512, GRID.bands), torch.tensor(rng.random(LANES) < 0.4)
        for lane in range(LANES):
            for start, units in [(0, 2)] if continues[lane] else [(0, 1), (256, 1)]:
                made, target = self.example(mixing.scene(self._corpus, units, rng, teach=True))
                features[start : start + len(made), lane] = torch.from_numpy(made)
                wanted[:, lane, start : start + len(made)] = torch.from_numpy(target)
        return features, wanted, continues
