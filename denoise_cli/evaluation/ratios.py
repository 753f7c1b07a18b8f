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
    sources = range(len(r) if r[-1, len(r) - 1, 0] > 0 else 1)
    gram = np.block([[linalg.toeplitz(r[i, j], r[j, i]) for j in sources] for i in sources])
    gram[np.diag_indices_from(gram)] *= 1 + 1e-13  # band-limited audio makes it singular
    try:
        lower = linalg.cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        raise Unscorable("the reference is too narrow in band, or the noise is a copy of it") from None
    parts = linalg.solve_triangular(lower, r[: len(sources), -1].ravel(), lower=True, check_finite=False) ** 2
    target, interference, whole = parts[:_TAPS].sum(), parts[_TAPS:].sum(), energy(test)
    if len(sources) == 1:
        return Bss(decibels(target, whole - target), None, None)
    return Bss(
        decibels(target, whole - target), decibels(target, interference), decibels(parts.sum(), whole - parts.sum())
    )
