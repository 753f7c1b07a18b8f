"""The multi-task fast relevance vector machine: Ji, Dunson and Carin, 2009, with the noise precision integrated out.

    yᵢ  the m measurements of task i       Θ     the atoms θ, as they are measured
    v   each atom's prior variance, 1/β    a, b  the Gamma prior on the noise precision

With B = I + Θ diag(v) Θᵀ, the log marginal likelihood of the tasks is

    -1/2 Σᵢ [(m + 2a) log(yᵢᵀB⁻¹yᵢ + 2b) + log |B|].

Adding, re-estimating and deleting an atom all change one v by some δ, which is one rank-one update of
B⁻¹. Keeping those updates, and not the covariance, keeps float32 stable on nearly collinear atoms.
`settings` is the record that `methods/mt_bcs.py` describes.
"""

from typing import Any, NamedTuple

from ..arrays import Array, zeros
from .jit import kernel, stage
from .linear import affine, copy, dot, index_of_largest
from .scalar import HALF, ONE, TWO, ZERO, Real, f32, larger, log, smaller

_SPANNED = f32(1e-5)  # under this S, an atom lies in the span of the model, as far as float32 can tell
_VANISHED = f32(1e-3)  # a variance that shrinks to this share of itself is deleted


class Machine(NamedTuple):
    variances: Array  # v; 0 for an atom outside the model
    sparsity: Array  # S = θᵀB⁻¹θ: how much of each atom the model does not span yet
    quality: Array  # tasks × atoms: Q = θᵀB⁻¹y, the atom's match with what is unexplained
    misfit: Array  # for each task, G = yᵀB⁻¹y + 2b
    columns: Array  # steps × atoms: ΘᵀB⁻¹θ for the atom of each step
    sizes: Array  # κ of each step: B⁻¹ lost κ (B⁻¹θ)(B⁻¹θ)ᵀ
    mix: Array  # 1 × steps: what each earlier step takes from a new column
    changes: Array  # the best δ for each atom
    rises: Array  # what that would add to the log likelihood


def machine(tasks: int, atoms: int, steps: int) -> Machine:
    vectors = (zeros(atoms), zeros(atoms), zeros(tasks, atoms), zeros(tasks))
    return Machine(*vectors, zeros(steps, atoms), zeros(steps), zeros(1, steps), zeros(atoms), zeros(atoms))


@stage
def _empty_model(state: Machine, gram: Array, measurements: Array, projections: Array, settings: Any) -> None:
    """With no atoms B = I, so S = θᵀθ, Q = θᵀy and G = yᵀy + 2b."""
    for j in range(len(gram)):
        state.variances[j], state.sparsity[j] = ZERO, gram[j, j]
    for i in range(len(measurements)):
        copy(projections[i], state.quality[i])
        state.misfit[i] = dot(measurements[i], measurements[i]) + TWO * settings.prior_rate


@stage
def _rate_atoms(state: Machine, degrees: Real, settings: Any) -> None:
    """Each atom's best δ, and the rise in the log likelihood that it brings. `degrees` is n = m + 2a.

    With e the mean of Q² / (S G) over the M tasks, and the growth u = 1 + δS, the rise is at least
    -M/2 [log u + n log(1 − e (1 − 1/u))], which is highest at u = (n − 1) e / (1 − e). So no step
    lowers the likelihood.
    """
    variances, sparsity, changes, rises = state.variances, state.sparsity, state.changes, state.rises
    tasks, penalty = f32(len(state.misfit)), settings.add_penalty
    for j in range(len(rises)):
        rises[j] = ZERO
    for i in range(len(state.misfit)):
        quality, share = state.quality[i], ONE / (tasks * state.misfit[i])
        for j in range(len(rises)):
            rises[j] += share * quality[j] * quality[j]  # e S, until the next loop
    for j in range(len(rises)):
        unspanned = larger(sparsity[j], _SPANNED)
        explained = smaller(rises[j] / unspanned, f32(0.9999))
        least_growth = larger(ONE - variances[j] * unspanned, f32(1e-3))  # v cannot go under 0
        growth = larger((degrees - ONE) * explained / (ONE - explained), least_growth)
        rise = -HALF * tasks * (log(growth) + degrees * log(ONE - explained * (ONE - ONE / growth)))
        rise -= penalty if variances[j] == ZERO else ZERO
        changes[j], rises[j] = (growth - ONE) / unspanned, larger(rise, ZERO) if unspanned > _SPANNED else ZERO


@stage
def _change_atom(state: Machine, gram: Array, atom: int, step: int, settings: Any) -> None:
    """v ← v + δ. With κ = δ / (1 + δS) and c = ΘᵀB⁻¹θ: S ← S − κc², Q ← Q − κ Q_θ c and G ← G − κ Q_θ²."""
    change = state.changes[atom]
    if state.variances[atom] + change < _VANISHED * state.variances[atom]:
        change = -state.variances[atom]  # a deletion leaves exactly 0
    for earlier in range(step):
        state.mix[0, earlier] = -state.sizes[earlier] * state.columns[earlier, atom]
    affine(state.mix[:, :step], state.columns[:step], gram[atom : atom + 1], state.columns[step : step + 1])
    column, size = state.columns[step], change / (ONE + change * state.sparsity[atom])
    state.variances[atom] += change
    state.sizes[step] = size
    for j in range(len(column)):
        state.sparsity[j] -= size * column[j] * column[j]
    for i in range(len(state.misfit)):
        quality = state.quality[i]
        taken = size * quality[atom]
        state.misfit[i] = larger(state.misfit[i] - taken * quality[atom], settings.prior_rate)
        for j in range(len(column)):
            quality[j] -= taken * column[j]


@stage
def _fit(state: Machine, gram: Array, measurements: Array, projections: Array, settings: Any) -> Real:
    """Fit one group of measurements, a row a task, by the best change at each step. Returns the summed rises."""
    _empty_model(state, gram, measurements, projections, settings)
    degrees, risen = f32(measurements.shape[1]) + TWO * settings.prior_shape, ZERO
    for step in range(len(state.sizes)):
        _rate_atoms(state, degrees, settings)
        best = index_of_largest(state.rises)
        if state.rises[best] <= settings.tolerance:
            break
        risen += state.rises[best]
        _change_atom(state, gram, best, step, settings)
    return risen


@stage
def _synthesise(state: Machine, atoms: Array, estimates: Array, prior_power: Array) -> None:
    """Add each task's posterior mean Ψ v Q (equation 10 of You and others), and the power Σ v ψ² that they share."""
    for j in range(len(atoms)):
        variance, atom = state.variances[j], atoms[j]
        if variance > ZERO:
            for k in range(len(atom)):
                prior_power[k] += variance * atom[k] * atom[k]
            for i in range(len(estimates)):
                mean, estimate = variance * state.quality[i, j], estimates[i]
                for k in range(len(atom)):
                    estimate[k] += mean * atom[k]


@kernel
def recover(
    state: Machine,
    gram: Array,
    atoms: Array,
    measurements: Array,
    projections: Array,
    settings: Any,
    estimates: Array,
    prior_powers: Array,
) -> float:
    """Code each group of tasks. Adds to a row of `estimates` for each task, and of `prior_powers` for each group.

    `gram` is ΘᵀΘ; `projections` is Θᵀy; `atoms` holds Ψ, an atom a row. Returns the log likelihood gained.
    """
    tasks, risen = len(state.misfit), 0.0
    for group in range(len(prior_powers)):
        rows = slice(group * tasks, (group + 1) * tasks)
        risen += _fit(state, gram, measurements[rows], projections[rows], settings)
        _synthesise(state, atoms, estimates[rows], prior_powers[group])
    return risen
