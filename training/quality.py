"""Differentiable measures of quality, computed from band gains without going back to samples.

With one gain for a band, every sum over its bins can be taken before the gain is known; `targets`
does that, and the measures work on 128 bands.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from denoise_cli.arrays import Array
from denoise_cli.spectral.grid import GRIDS

GRID = GRIDS["tuned"]
_COMPRESSION = 0.3
_PHASE_SHARE = 0.3
_BARK_BANDS = 49


class Targets(NamedTuple):
    """Each is scenes × frames × bands, for noisy speech Y and clean speech S."""

    noisy: Tensor  # |Y|²
    clean: Tensor  # |S|²
    cross: Tensor  # Re(Y S*)
    noisy_compressed: Tensor  # the same three, with magnitudes compressed
    clean_compressed: Tensor
    cross_compressed: Tensor


def targets(clean: Array, noisy: Array) -> Array:
    """The fields of `Targets` for one scene's spectra, scaled to unit speech power."""
    scale = np.float32(1 / np.sqrt(np.vdot(clean, clean).real / clean.size))
    clean, noisy = clean * scale, noisy * scale
    clean_size, noisy_size = np.abs(clean) + 1e-7, np.abs(noisy) + 1e-7
    cross = clean.real * noisy.real + clean.imag * noisy.imag
    clean_small, noisy_small = clean_size**_COMPRESSION, noisy_size**_COMPRESSION
    agreement = 1 - _PHASE_SHARE + _PHASE_SHARE * cross / (clean_size * noisy_size)
    bins = np.stack(
        [noisy_size**2, clean_size**2, cross, noisy_small**2, clean_small**2, clean_small * noisy_small * agreement]
    )
    return bins @ membership()[: clean.shape[1]]


@cache
def membership() -> Array:
    return np.eye(GRID.bands, dtype=np.float32)[GRID.band_of_bin]


def _pooling(edges: Array) -> Tensor:
    """Bands × pools: the share of each band that lies between neighbouring edges, in hertz."""
    half = membership().sum(axis=0) * 500 / GRID.framing.fft_ms
    low, high = (GRID.hertz - half)[:, None], (GRID.hertz + half)[:, None]
    return torch.tensor((np.minimum(high, edges[1:]) - np.maximum(low, edges[:-1])).clip(0) / (high - low)).float()


def compressed_error(gain: Tensor, t: Targets) -> Tensor:
    """The squared error of spectra compressed to the power 0.3, in magnitude and in complex form."""
    small = gain**_COMPRESSION
    error = small * (small * t.noisy_compressed - 2 * t.cross_compressed) + t.clean_compressed
    return error.sum((1, 2)) / t.clean_compressed.sum((1, 2))


def snr(gain: Tensor, t: Targets, ceiling: float = 40) -> Tensor:
    error = (gain * (gain * t.noisy - 2 * t.cross) + t.clean).sum((1, 2)) / t.clean.sum((1, 2))
    return -10 * torch.log10(error.clamp_min(0) + 10 ** (-ceiling / 10))


def intelligibility(gain: Tensor, t: Targets) -> Tensor:
    """After STOI: the correlation of third-octave envelopes over 384 ms, where there is speech."""
    thirds = _third_octaves()
    clean, test = (((power @ thirds) + 1e-9).sqrt().unfold(1, 24, 8) for power in (t.clean, gain**2 * t.noisy))
    level = t.clean.sum(2)
    active = (level > 1e-4 * level.amax(1, keepdim=True)).float().unfold(1, 24, 8)[:, :, None]
    count = active.sum(3, keepdim=True)

    def size(envelope: Tensor) -> Tensor:
        return (envelope.square().sum(3, keepdim=True) + 1e-12).sqrt()

    clean, test = clean * active, test * active
    test = torch.minimum(test * size(clean) / size(test), 6.6 * clean)
    clean, test = ((x - x.sum(3, keepdim=True) / count.clamp_min(1)) * active for x in (clean, test))
    correlation = (clean * test).sum(3, keepdim=True) / (size(clean) * size(test))
    return (correlation * count).mean(2).sum((1, 2)) / count.sum((1, 2, 3))


@cache
def _third_octaves() -> Tensor:
    return _pooling(150 * 2 ** ((np.arange(16) - 0.5) / 3))


@cache
def _ear() -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Pooling into Bark bands, their widths, hearing thresholds and loudness exponents; the level filter."""
    hertz = np.linspace(0, 8000, 4000)
    bark = 13 * np.arctan(0.00076 * hertz) + 3.5 * np.arctan((hertz / 7500) ** 2)
    widths = np.linspace(0.31, 0.56, _BARK_BANDS)
    edges = 0.15 + np.r_[0, np.cumsum(widths)] * (bark[-1] - 0.15) / widths.sum()
    centres = (edges[1:] + edges[:-1]) / 2
    kilohertz = np.interp(centres, bark, hertz) / 1000
    threshold_db = (3.64 * kilohertz**-0.8 - 6.5 * np.exp(-0.6 * (kilohertz - 3.3) ** 2) - 8).clip(-6, 70)
    exponents = 0.23 * np.minimum(6 / (centres + 2), 2).clip(1) ** 0.15
    high_pass = 8 / (1 + (100 / (GRID.hertz + 1)) ** 4)
    pooling = _pooling(np.interp(edges, bark, hertz)) * torch.tensor(high_pass[:, None] * 0.32 / widths).float()
    rest = (torch.tensor(values).float() for values in (widths, 10 ** (threshold_db / 10), exponents))
    return pooling, *rest, _pooling(np.array([325.0, 3300.0]))


def perceived(gain: Tensor, t: Targets) -> Tensor:
    """After PESQ's disturbance model, on its raw scale up to 4.5, for signals known to be aligned.

    Rix, Beerends, Hollier and Hekstra, 2001: loudness differences per Bark band, beyond a masking
    dead zone, with added sound counted again and bad moments weighted up.
    """
    pooling, widths, threshold, exponents, level_filter = _ear()

    def heard(power: Tensor) -> Tensor:
        return power @ pooling * (3.4e8 / ((power @ level_filter).mean(1, keepdim=True) + 1e-9))

    def audible(power: Tensor, times: float = 1) -> Tensor:
        return power * (power > times * threshold)

    def loudness(power: Tensor) -> Tensor:
        return (
            0.1866
            * (2 * threshold) ** exponents
            * (((0.5 + 0.5 * power / threshold).log() * exponents).exp() - 1).relu()
        )

    clean, test = heard(t.clean), heard(gain**2 * t.noisy)
    with torch.no_grad():  # a listener forgives a steady filter and slow changes of level; training must not use that
        speaking = audible(clean, 100).sum(2, keepdim=True) > 1e7
        clean_mean, test_mean = ((audible(x, 100) * speaking).mean(1, keepdim=True) + 1000 for x in (clean, test))
        clean = clean * (test_mean / clean_mean).clamp(0.01, 100)
        clean_total = audible(clean).sum(2, keepdim=True)
    scale = (clean_total + 5e3) / (audible(test).sum(2, keepdim=True) + 5e3)
    scale = 0.8 * scale + 0.16 * scale.roll(1, 1) + 0.04 * scale.roll(2, 1)
    test = test * scale.clamp(3e-4, 5)
    clean_loudness, test_loudness = loudness(clean), loudness(test)
    difference = ((test_loudness - clean_loudness).abs() - 0.25 * torch.minimum(test_loudness, clean_loudness)).relu()
    added = (1.2 * ((test + 50) / (clean + 50)).log()).exp()
    added = added.clamp_max(12) * (added - 2.5).clamp(0, 1)
    softness = ((clean_total[..., 0] + 1e5) / 1e7) ** 0.04
    symmetric = ((difference * widths).square().sum(2) * widths.sum() + 1e-6).sqrt()
    asymmetric = (difference * added * widths).sum(2)

    def over_time(disturbance: Tensor) -> Tensor:
        syllables = (((disturbance / softness).clamp_max(45) ** 6).unfold(1, 20, 10).mean(2) + 1e-6) ** (1 / 6)
        return syllables.square().mean(1).sqrt()

    return 4.5 - 0.1 * over_time(symmetric) - 0.0309 * over_time(asymmetric)


def opinion(raw: Tensor) -> Tensor:
    """The raw scale mapped to wide-band MOS, as ITU-T P.862.2 does."""
    return 0.999 + 4 * torch.sigmoid(1.3669 * raw - 3.8224)
