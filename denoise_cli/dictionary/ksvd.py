"""Learning waveform atoms by K-SVD: Aharon, Elad and Bruckstein, 2006."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array, aligned
from ..kernels.ksvd import batch_omp, pursuit, subtract_codes, update_atoms
from ..spectral.stft import window
from .nmf import unit_norm

_CHUNK = 1024  # signals projected at a time
_DUPLICATE = 0.99  # correlation between two atoms
_FEWEST_USERS = 3


def overcomplete_dct(length: int, count: int) -> Array:
    """Windowed cosines at evenly spaced frequencies, as the frames are windowed."""
    return unit_norm(window(length) * np.cos(np.pi * np.outer(np.arange(count) / count, np.arange(length) + 0.5)))


def sparse_codes(signals: Array, atoms: Array, nonzeros: int) -> tuple[Array, Array]:
    """For each signal, the atoms that orthogonal matching pursuit chooses, and their weights."""
    gram, work = aligned(atoms @ atoms.T), pursuit(nonzeros, len(atoms))
    chosen, weights = np.empty((len(signals), nonzeros), np.int32), np.empty((len(signals), nonzeros), np.float32)
    for at in range(0, len(signals), _CHUNK):
        part = slice(at, at + _CHUNK)
        batch_omp(gram, signals[part] @ atoms.T, work, chosen[part], weights[part])
    return chosen, weights


def learn_waveforms(
    signals: Array, start: Array, nonzeros: int, iterations: int, advance: Callable[[float], object] = lambda _: None
) -> Array:
    """Atoms for the signals, from `start`. `advance` gets each iteration's share of energy unexplained."""
    atoms, energy = aligned(start), np.vdot(signals, signals)
    for remaining in reversed(range(iterations)):
        chosen, weights = sparse_codes(signals, atoms, nonzeros)
        residuals = aligned(signals)
        subtract_codes(residuals, atoms, chosen, weights)
        used = np.flatnonzero(weights)
        used = used[np.argsort(chosen.ravel()[used].astype(np.uint16), kind="stable")]
        bounds = np.searchsorted(chosen.ravel()[used], np.arange(len(atoms) + 1))
        update_atoms(atoms, residuals, used // nonzeros, weights.ravel()[used], bounds, np.empty_like(atoms[0]))
        advance(float(np.vdot(residuals, residuals) / energy))
        if remaining:
            _replace_useless(atoms, residuals, np.diff(bounds))
    return atoms


def _replace_useless(atoms: Array, residuals: Array, users: Array) -> None:
    """Dead and duplicate atoms become what is left of the signals that are worst explained."""
    duplicate = np.triu(np.abs(atoms @ atoms.T) > _DUPLICATE, 1).any(axis=0)
    errors = np.einsum("ik,ik->i", residuals, residuals)
    useless = np.flatnonzero(duplicate | (users < _FEWEST_USERS))[: np.count_nonzero(errors > 1e-10)]
    atoms[useless] = unit_norm(residuals[np.argsort(-errors)[: len(useless)]])
