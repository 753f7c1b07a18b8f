"""K-SVD and the relevance vector machine, against oracles."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn.linear_model import orthogonal_mp

from denoise_cli.arrays import aligned, zeros
from denoise_cli.dictionary.ksvd import learn_waveforms, sparse_codes
from denoise_cli.dictionary.nmf import unit_norm
from denoise_cli.kernels import rvm
from denoise_cli.kernels.usual import usual_gain
from denoise_cli.kernels.whitening import align_tasks, wiener_gains
from denoise_cli.methods.mt_bcs import SETTINGS
from denoise_cli.methods.settings import resolve


def planted(rng, signals, length, count, nonzeros, shared=False):
    atoms, codes = unit_norm(rng.normal(size=(count, length))), np.zeros((signals, count))
    support = rng.choice(count, nonzeros, replace=False)
    for code in codes:
        code[support if shared else rng.choice(count, nonzeros, replace=False)] = rng.normal(size=nonzeros)
    return atoms, codes


def test_batch_omp_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    atoms, signals = unit_norm(rng.normal(size=(100, 40))), rng.normal(size=(50, 40)).astype(np.float32)
    chosen, weights = sparse_codes(signals, atoms, 8)
    np.put_along_axis(codes := np.zeros((50, 100)), chosen, weights, axis=1)
    expected = orthogonal_mp(atoms.T.astype(float), signals.T.astype(float), n_nonzero_coefs=8)
    np.testing.assert_allclose(codes, expected.T, atol=1e-4)


def test_batch_omp_stops_on_silence_and_on_duplicates():
    atoms = unit_norm(np.array([[1, 0, 0], [1, 0, 0], [0, 1, 0]]))
    chosen, weights = sparse_codes(np.array([[0, 0, 0], [2, 0, 1]], np.float32), atoms, 3)
    np.testing.assert_allclose(np.einsum("ij,ijk->ik", weights, atoms[chosen]), [[0, 0, 0], [2, 0, 0]], atol=1e-6)


def test_ksvd_recovers_a_planted_dictionary_from_duplicate_atoms():
    rng = np.random.default_rng(0)
    atoms, codes = planted(rng, 2000, 20, 40, 3)
    errors, start = [], np.repeat(unit_norm(rng.normal(size=(20, 20))), 2, axis=0)
    found = learn_waveforms(aligned(codes @ atoms), start, 3, 60, errors.append)
    assert np.mean(np.abs(atoms @ found.T).max(axis=1) > 0.99) >= 0.9
    assert errors[-1] < errors[0] / 5


def fitted(atoms, measurements, steps=200, **changes):
    settings = resolve(SETTINGS, "paper", {"prior_shape": 2, "prior_rate": 0.01, **changes})
    machine, estimates = rvm.machine(len(measurements), len(atoms), steps), zeros(*measurements.shape)
    arrays = map(aligned, (atoms @ atoms.T, atoms, measurements, measurements @ atoms.T))
    rvm.recover(machine, *arrays, settings, estimates, zeros(1, atoms.shape[1]))
    return machine.variances.astype(float), machine.variances * machine.quality, estimates


def likelihood(atoms, measurements, variances):
    covariance = np.eye(atoms.shape[1]) + atoms.T * variances @ atoms
    misfit = np.sum(measurements.T * np.linalg.solve(covariance, measurements.T), axis=0) + 2 * 0.01
    return -0.5 * np.sum((atoms.shape[1] + 2 * 2) * np.log(misfit) + np.linalg.slogdet(covariance)[1])


def noisy_group(seed, length=40, nonzeros=6, tasks=3):
    rng = np.random.default_rng(seed)
    atoms, codes = planted(rng, tasks, length, 120, nonzeros, shared=True)
    return atoms, codes, codes @ atoms + 0.05 * rng.normal(size=(tasks, length))


@pytest.mark.parametrize("seed", range(4))
def test_the_posterior_is_equation_10(seed):
    atoms, _, measurements = noisy_group(seed)
    variances, means, estimates = fitted(atoms, measurements)
    theta = atoms[variances > 0].T.astype(float)
    # The prior's variances are relative to the noise's, so α cancels.
    expected = np.linalg.solve(theta.T @ theta + np.diag(1 / variances[variances > 0]), theta.T @ measurements.T).T
    np.testing.assert_allclose(means[:, variances > 0], expected, atol=2e-3)
    np.testing.assert_allclose(estimates, expected @ theta.T, atol=2e-3)


def test_the_likelihood_never_falls_as_atoms_come_change_and_go():
    moves = set()
    for seed in range(4):
        atoms, _, measurements = noisy_group(seed, length=24, nonzeros=9)
        path = [np.zeros(120), *(fitted(atoms, measurements, steps)[0] for steps in range(1, 70))]
        assert np.diff([likelihood(atoms, measurements, variances) for variances in path]).min() > -1e-3
        moves |= {
            np.count_nonzero(after) - np.count_nonzero(before)
            for before, after in pairwise(path)
            if (after != before).any()
        }
    assert moves == {1, 0, -1}


def test_joint_recovery_beats_separate_recovery():
    joint = separate = 0
    for seed in range(8):
        atoms, codes, measurements = noisy_group(seed, length=30, nonzeros=10, tasks=5)
        joint += np.sum((fitted(atoms, measurements)[1] - codes) ** 2)
        separate += sum(
            np.sum((fitted(atoms, y[None])[1] - code) ** 2) for y, code in zip(measurements, codes, strict=True)
        )
    assert joint < separate / 4


@pytest.mark.parametrize("scale", [0, 1, 100])
def test_nearly_collinear_atoms(scale):
    rng = np.random.default_rng(0)
    atoms = unit_norm(np.repeat(rng.normal(size=(4, 32)), 16, axis=0) + 1e-4 * rng.normal(size=(64, 32)))
    signals = scale * atoms[[0, 17, 40]]
    np.testing.assert_allclose(fitted(atoms, signals)[2], signals, atol=0.02 * scale)


def test_the_frames_of_a_held_vowel_align_and_keep_their_power():
    time = np.arange(1024) / 16000
    vowel = sum(np.sin(2 * np.pi * 171 * harmonic * time + harmonic) for harmonic in range(1, 20))
    spectra = np.fft.rfft([vowel[at : at + 512] * np.hanning(512) for at in (0, 256, 512)]).astype(np.complex64)
    aligned_spectra = spectra.copy()
    align_tasks(aligned_spectra.view(np.float32), 3, zeros(2, 259))
    np.testing.assert_allclose(np.abs(aligned_spectra), np.abs(spectra), atol=1e-3)
    before, after = (np.linalg.norm(each - spectra[1]) / np.linalg.norm(spectra) for each in (spectra, aligned_spectra))
    assert after < 0.05 < 0.5 < before


def test_the_gain_follows_its_formula():
    rng, s, bins = np.random.default_rng(0), resolve(SETTINGS, "tuned", {}), 20
    whitened, estimates = rng.normal(size=(2, 12, 2 * bins)).astype(np.float32)
    variances, contour = rng.exponential(size=(4, 2 * bins)).astype(np.float32), rng.normal(size=bins)
    wiener_gains(usual_gain(contour), zeros(5, bins), whitened, estimates, variances, s, gains := zeros(12, bins))
    heard, coded, shared = (
        each.reshape(4, -1, bins, 2).mean(axis=3) for each in (whitened**2, estimates**2, variances)
    )
    apart = np.abs(np.arange(bins) - np.arange(bins)[:, None])
    fading, kept, usual = s.envelope_rate * (1 - s.envelope_rate) ** (apart - 1) * (apart > 0), 0, 0.075
    for t, (group, task) in enumerate(np.ndindex(4, 3)):
        now, following = (group, task), (group, min(task + 1, 2))
        speech = s.alpha * kept + (1 - s.alpha) * (
            coded[now] + s.ahead * coded[following] + s.spread * shared[group, 0]
        )
        own = s.posterior * heard[now] + s.posterior_ahead * heard[following]
        prior = (speech + s.envelope * fading @ speech + own + s.prior_floor) / s.oversubtraction
        wiener = prior / (1 + prior)
        kept, usual = wiener**2 * heard[now], usual + (wiener - usual) / (t + 4)
        final = s.refine_scale * np.exp(contour) * prior**s.refine_prior * usual**s.refine_usual
        final *= (1 + heard[group].mean(axis=0)) ** s.refine_group / (1 + shared[group, 0]) ** s.refine_shared
        final /= usual.mean() ** s.refine_overall
        np.testing.assert_allclose(gains[t], (final / (1 + final)) ** s.gain_exponent, atol=1e-4)
