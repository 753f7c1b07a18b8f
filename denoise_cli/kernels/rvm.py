"""The multi-task fast relevance vector machine: Ji, Dunson and Carin, 2009, with the noise precision integrated out.

With v = 1/β and B = I + Θ diag(v) Θᵀ, the log marginal likelihood of the tasks yᵢ is

    -1/2 Σᵢ [(m + 2a) log(yᵢᵀB⁻¹yᵢ + 2b) + log |B|].

Adding, re-estimating and deleting an atom all change one v by some δ, which is one rank-one update of
B⁻¹. Keeping those updates, and not the covariance, keeps float32 stable on nearly collinear atoms.
"""

from typing import Any, NamedTuple

from ..arrays import Array, zeros
from .jit import kernel, stage
from .linear import affine, copy, dot, index_of_largest
from .scalar import HALF, ONE, ZERO, Real, f32, larger, log, smaller

_SPANNED = f32(1e-5)  # under this S, an atom lies in the span of the model, as far as float32 can tell


class Machine(NamedTuple):
    variances: Array  # v; 0 for an atom outside the model
    sparsity: Array  # S = θᵀB⁻¹θ
    quality: Array  # tasks × atoms: Q = θᵀB⁻¹y; the posterior mean is vQ
    misfit: Array  # for each task, G = yᵀB⁻¹y + 2b
    columns: Array  # steps × atoms: ΘᵀB⁻¹θ for the atom of each step
    sizes: Array  # κ of each step: B⁻¹ lost κ (B⁻¹θ)(B⁻¹θ)ᵀ
    mix: Array  # 1 × steps
    changes: Array  # the best δ for each atom
    gains: Array  # what that would add to the likelihood


def machine(tasks: int, atoms: int, steps: int) -> Machine:
    vectors = (zeros(atoms), zeros(atoms), zeros(tasks, atoms), zeros(tasks))
    return Machine(*vectors, zeros(steps, atoms), zeros(steps), zeros(1, steps), zeros(atoms), zeros(atoms))


@stage
def _rate_atoms(m: Machine, degrees: Real, s: Any) -> None:
    """Pooling Q²/G over the tasks bounds the true gain from below, so the likelihood never falls."""
    variances, sparsity, changes, gains = m.variances, m.sparsity, m.changes, m.gains
    tasks = f32(len(m.misfit))
    for j in range(len(gains)):
        gains[j] = ZERO
    for i in range(len(m.misfit)):
        quality, share = m.quality[i], ONE / (tasks * m.misfit[i])
        for j in range(len(gains)):
            gains[j] += share * quality[j] * quality[j]
    penalty = s.add_penalty
    for j in range(len(gains)):
        own = larger(sparsity[j], _SPANNED)
        explained = smaller(gains[j] / own, f32(0.9999))
        # growth = 1 + δS, at its best value or as near as v ≥ 0 allows
        growth = larger((degrees - ONE) * explained / (ONE - explained), larger(ONE - variances[j] * own, f32(1e-3)))
        gain = -HALF * tasks * (log(growth) + degrees * log(ONE - explained * (ONE - ONE / growth)))
        gain -= penalty if variances[j] == ZERO else ZERO
        changes[j], gains[j] = (growth - ONE) / own, larger(gain, ZERO) if own > _SPANNED else ZERO


@stage
def fit(m: Machine, gram: Array, measurements: Array, projections: Array, s: Any) -> Real:
    """Fit one group of measurements, a row a task. Returns the rise in the log marginal likelihood, at least."""
    for j in range(len(gram)):
        m.variances[j], m.sparsity[j] = ZERO, gram[j, j]
    for i in range(len(measurements)):
        copy(projections[i], m.quality[i])
        m.misfit[i] = dot(measurements[i], measurements[i]) + f32(2) * s.prior_rate
    degrees, risen = f32(measurements.shape[1]) + f32(2) * s.prior_shape, ZERO
    for step in range(len(m.sizes)):
        _rate_atoms(m, degrees, s)
        best = index_of_largest(m.gains)
        if m.gains[best] <= s.tolerance:
            break
        risen += m.gains[best]
        change = m.changes[best]
        if m.variances[best] + change < f32(1e-3) * m.variances[best]:
            change = -m.variances[best]  # a deletion leaves exactly 0
        for earlier in range(step):
            m.mix[0, earlier] = -m.sizes[earlier] * m.columns[earlier, best]
        affine(m.mix[:, :step], m.columns[:step], gram[best : best + 1], m.columns[step : step + 1])
        column, size = m.columns[step], change / (ONE + change * m.sparsity[best])
        m.variances[best] += change
        m.sizes[step] = size
        for j in range(len(column)):
            m.sparsity[j] -= size * column[j] * column[j]
        for i in range(len(measurements)):
            quality = m.quality[i]
            pull = size * quality[best]
            m.misfit[i] = larger(m.misfit[i] - pull * quality[best], s.prior_rate)
            for j in range(len(column)):
                quality[j] -= pull * column[j]
    return risen


@kernel
def recover(
    m: Machine,
    gram: Array,
    atoms: Array,
    measurements: Array,
    projections: Array,
    s: Any,
    estimates: Array,
    spreads: Array,
) -> float:
    """For each group of tasks, add its posterior means to `estimates`, and the prior's power to a row of `spreads`.

    `projections` is Θᵀy; `atoms` holds Ψ, an atom a row. Returns the likelihood gained.
    """
    tasks, risen = len(m.misfit), 0.0
    for group in range(len(spreads)):
        rows = slice(group * tasks, (group + 1) * tasks)
        risen += fit(m, gram, measurements[rows], projections[rows], s)
        for j in range(len(atoms)):
            variance = m.variances[j]
            if variance > ZERO:
                atom, spread = atoms[j], spreads[group]
                for k in range(len(atom)):
                    spread[k] += variance * atom[k] * atom[k]
                for i in range(tasks):
                    mean, estimate = variance * m.quality[i, j], estimates[group * tasks + i]
                    for k in range(len(atom)):
                        estimate[k] += mean * atom[k]
    return risen
