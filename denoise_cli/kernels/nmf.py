"""The one NMF solver: sparse Kullback-Leibler multiplicative updates with unit-norm atoms.

Frames are rows: observed ≈ background + activations @ atoms. Le Roux, Weninger and Hershey,
"Sparse NMF: half-baked or well done?", 2015, give the updates.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, aligned, zeros
from .jit import kernel, stage
from .linear import affine, total
from .scalar import ONE, TINY, ZERO, f32, larger

# Multiplicative updates cannot leave zero, and denormals are slow. Both floors are relative.
_ATOM_FLOOR = f32(1e-7)
_ACTIVATION_FLOOR = f32(1e-9)
_BLOCK = 64  # frames trained on at a time, so that their ratios stay in the cache


class Factors(NamedTuple):
    """A group of frames and its factorisation, with room to work."""

    observed: Array  # frames × bands
    background: Array  # frames × bands: the part of the model that is given
    activations: Array  # frames × atoms
    atoms: Array  # atoms × bands
    columns: Array  # atoms, transposed
    weights: Array  # 1 × bands: how much each band counts in the divergence
    costs: Array  # 1 × atoms: the denominator of equation 4
    ratio: Array  # frames × bands
    pull: Array  # frames × atoms
    atom_pull: Array  # atoms × bands
    use: Array  # each atom's summed activation
    nothing: Array  # a row of zeros


def factors(atoms: Array, frames: int) -> Factors:
    count, bands = atoms.shape
    return Factors(
        zeros(frames, bands),
        zeros(frames, bands),
        zeros(frames, count),
        aligned(atoms),
        aligned(atoms.T),
        aligned(np.ones((1, bands))),
        zeros(1, count),
        zeros(frames, bands),
        zeros(frames, count),
        zeros(count, bands),
        zeros(count),
        zeros(1, max(count, bands)),
    )


@stage
def _compare(f: Factors) -> None:
    affine(f.activations, f.atoms, f.background, f.ratio)
    for t in range(len(f.ratio)):
        for k in range(f.ratio.shape[1]):
            f.ratio[t, k] = f.weights[0, k] * f.observed[t, k] / (f.ratio[t, k] + TINY)


@stage
def fit_activations(f: Factors, sparsity: Array, iterations: int) -> None:
    """Equation 4, from the activations as they stand. `sparsity` is μ, a row with a value an atom."""
    affine(f.weights, f.columns, sparsity, f.costs)
    for _ in range(iterations):
        _compare(f)
        affine(f.ratio, f.columns, f.nothing, f.pull)
        for t in range(len(f.pull)):
            floor = _ACTIVATION_FLOOR * total(f.observed[t])
            for r in range(f.pull.shape[1]):
                f.activations[t, r] = larger(f.activations[t, r] * f.pull[t, r] / f.costs[0, r], floor)


@stage
def gather(f: Factors) -> None:
    """Add these frames' part of equation 14 to `atom_pull` and `use`."""
    _compare(f)
    affine(f.activations.T, f.ratio, f.atom_pull, f.atom_pull)
    for t in range(len(f.activations)):
        for r in range(len(f.use)):
            f.use[r] += f.activations[t, r]


@stage
def move_atoms(f: Factors, steps: Array) -> None:
    """Equation 14, from what was gathered. Atom r moves `steps[r]` of the way to its update and keeps unit norm."""
    for r in range(len(steps)):
        if steps[r] == 0:
            continue
        atom, pull, use = f.atoms[r], f.atom_pull[r], f.use[r] + TINY
        along_pull, along_push, energy = ZERO, total(atom), ZERO
        for k in range(len(atom)):
            pull[k] /= use
            along_pull += atom[k] * pull[k]
        for k in range(len(atom)):
            change = (pull[k] + atom[k] * along_push) / (ONE + atom[k] * along_pull)
            atom[k] = larger(atom[k] * (ONE + steps[r] * (change - ONE)), _ATOM_FLOOR)
            energy += atom[k] * atom[k]
        for k in range(len(atom)):
            atom[k] /= np.sqrt(energy)
        for k in range(len(atom)):
            f.columns[k, r] = atom[k]
    for r in range(len(f.use)):
        f.use[r] = ZERO
        for k in range(f.atom_pull.shape[1]):
            f.atom_pull[r, k] = ZERO


@kernel
def train_once(f: Factors, sparsity: Array, steps: Array) -> None:
    """Update the activations, then the atoms. There is no background in training."""
    for first in range(0, len(f.observed), _BLOCK):
        rows, count = slice(first, first + _BLOCK), min(_BLOCK, len(f.observed) - first)
        block = Factors(
            f.observed[rows],
            f.background[:count],
            f.activations[rows],
            f.atoms,
            f.columns,
            f.weights,
            f.costs,
            f.ratio[:count],
            f.pull[:count],
            f.atom_pull,
            f.use,
            f.nothing,
        )
        fit_activations(block, sparsity, 1)
        gather(block)
    move_atoms(f, steps)
