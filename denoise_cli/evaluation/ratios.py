"""Energy ratios, in dB, of signals that are aligned and of one length. No mean is removed.

SI-SDR: Le Roux, Wisdom, Erdogan and Hershey, 2019. BSS Eval: Vincent, Gribonval and Févotte, 2006,
version 3, with filters of 512 taps, as in mir_eval. Segmental SNR: Hansen and Pellom, 1998.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, linalg

from ..arrays import Array
from .signals import Signal, Unscorable, chunks, energy, floats

LIMIT_DB = 120  # a perfect copy scores this, not infinity, so that means and JSON work
_TAPS = 512
_BLOCK = 8192  # of the correlations' FFTs


def decibels(wanted: float, unwanted: float) -> float:
    if unwanted <= wanted * 10 ** (-LIMIT_DB / 10):
        return LIMIT_DB
    return float(10 * np.log10(max(wanted / unwanted, 10 ** (-LIMIT_DB / 10))))


def snr(clean: Signal, test: Signal, scale: float = 1) -> float:
    error = sum(np.sum((scale * a - b) ** 2) for a, b in chunks(clean, test))
    return decibels(scale**2 * energy(clean), float(error))


def si_sdr(clean: Signal, test: Signal) -> float:
    return snr(clean, test, float(sum(a @ b for a, b in chunks(clean, test))) / energy(clean))


def segmental_snr(clean: Signal, test: Signal, rate: int) -> float:
    """The mean over frames of 30 ms, each held within -10 and 35 dB. Digitally silent frames do not count."""
    frame, scores = round(0.03 * rate), []
    for a, b in chunks(clean, test, size=512 * frame):
        wanted, error = (np.sum(x[: len(x) // frame * frame].reshape(-1, frame) ** 2, axis=1) for x in (a, a - b))
        scores.append(np.clip(10 * np.log10(wanted[wanted > 0] / (error[wanted > 0] + 1e-300)), -10, 35))
    if not sum(map(len, scores)):
        raise Unscorable("shorter than 30 ms")
    return float(np.concatenate(scores).mean())


class Bss(NamedTuple):
    sdr: float
    sir: float | None  # these two need the noise
    sar: float | None


def _correlations(clean: Signal, test: Signal, noisy: Signal | None) -> Array:
    """r[i, j, lag] = Σ xᵢ(t) xⱼ(t + lag), for the sources i (speech, noise), and j the sources and the test."""
    step, signals = _BLOCK - _TAPS, [clean, test] if noisy is None else [clean, noisy, test]
    cross = np.zeros((len(signals) - 1, len(signals), _BLOCK // 2 + 1), complex)
    for at in range(0, len(clean), 16 * step):
        span = np.stack([floats(signal[at : at + 16 * step + _TAPS]) for signal in signals])
        span[1:-1] -= span[0]
        count = min(-(-span.shape[1] // step), 16)
        span = np.pad(span, ((0, 0), (0, count * step + _TAPS - span.shape[1])))
        blocks = np.lib.stride_tricks.sliding_window_view(span, _BLOCK, axis=1)[:, ::step]
        cross += np.einsum("ibk,jbk->ijk", fft.rfft(blocks[:-1, :, :step], _BLOCK).conj(), fft.rfft(blocks))
    lags: Array = fft.irfft(cross)[:, :, :_TAPS]
    return lags


def bss_eval(clean: Signal, test: Signal, noisy: Signal | None = None) -> Bss:
    """Each ratio needs only the energies of the test's projections, which its correlations give in one pass."""
    if len(clean) < 2 * _TAPS:
        raise Unscorable(f"shorter than {2 * _TAPS} samples")
    r = _correlations(clean, test, noisy)
    whole, speech = energy(test), _factor(linalg.toeplitz(_loaded(r[0, 0])))
    parts = _solve(speech, r[0, -1])
    target = float(parts @ parts)
    if len(r) == 1 or not r[1, 1, 0] > 0:
        return Bss(decibels(target, whole - target), None, None)
    cross = linalg.toeplitz(r[0, 1], r[1, 0])
    try:
        noise = _factor(_apart_from_speech(_loaded(r[1, 1]), speech, cross))
    except Unscorable:  # where a band is empty to the last bit, rounding defeats that short way
        explained = _solve(speech, cross)
        noise = _factor(linalg.toeplitz(_loaded(r[1, 1])) - explained.T @ explained)
    parts = _solve(noise, r[1, -1] - _solve(speech, parts, "T") @ cross)
    interference = float(parts @ parts)
    both = target + interference
    return Bss(decibels(target, whole - target), decibels(target, interference), decibels(both, whole - both))


def _loaded(autocorrelation: Array) -> Array:
    """Band-limited audio would make its matrix singular."""
    return np.concatenate((autocorrelation[:1] * (1 + 1e-13), autocorrelation[1:]))


def _factor(gram: Array) -> Array:
    """Cholesky's L, from the upper triangle."""
    lower: Array
    lower, failed = linalg.lapack.dpotrf(gram.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        raise Unscorable("the reference is too narrow in band, or the noise is a copy of it")
    return lower


def _solve(lower: Array, values: Array, transposed: str = "N") -> Array:
    solved: Array = linalg.solve_triangular(lower, values, transposed, lower=True, check_finite=False)
    return solved


def _apart_from_speech(autocorrelation: Array, speech: Array, cross: Array) -> Array:
    """The upper triangle of S = C − Bᵀ A⁻¹ B: the noise's Gram matrix C, less what the speech explains.

    A = L Lᵀ, B and C are Toeplitz, so each row follows from the one above, in n² steps and not n³:
    S[i+1, j+1] = S[i, j] + pᵢ pⱼ − qᵢ₊₁ qⱼ₊₁, where p is the last row of L⁻¹ times B, and q that row reversed times B.
    """
    last = _solve(speech, np.eye(1, _TAPS, _TAPS - 1)[0], "T")
    p, q = (last @ cross)[:-1], (last[::-1].copy() @ cross)[1:]
    gram: Array = np.pad([p, q], ((0, 0), (1, 0))).T @ np.pad([p, -q], ((0, 0), (1, 0)))
    gram[0] = autocorrelation - _solve(speech, _solve(speech, cross[:, 0]), "T") @ cross
    for row in range(1, _TAPS):
        gram[row, row:] += gram[row - 1, row - 1 : -1]
    return gram
