"""Differentiable imitations of PESQ and STOI, on the power of frames of 32 ms, 16 ms apart, up to 8 kHz."""

import numpy as np
import torch
from torch import Tensor, nn

from denoise_cli.arrays import Array

BINS = 257
_BIN_HZ = 31.25
_HERTZ = np.arange(BINS) * _BIN_HZ
_BARK_BANDS = 49


def _pooling(edges: Array) -> Array:
    """Bins × pools: the share of each bin that lies between neighbouring edges, in hertz."""
    low, high = _HERTZ[:, None] - _BIN_HZ / 2, _HERTZ[:, None] + _BIN_HZ / 2
    shares: Array = (np.minimum(high, edges[1:]) - np.maximum(low, edges[:-1])).clip(0) / _BIN_HZ
    return shares


class Ear(nn.Module):
    """Each measure takes two powers, scenes × frames × bins, and gives a value for each scene.

    The clean power's mean should be near 1.
    """

    def __init__(self) -> None:
        super().__init__()
        hertz = np.linspace(0, 8000, 4000)
        bark = 13 * np.arctan(0.00076 * hertz) + 3.5 * np.arctan((hertz / 7500) ** 2)
        widths = np.linspace(0.31, 0.56, _BARK_BANDS)
        edges = 0.15 + np.r_[0, np.cumsum(widths)] * (bark[-1] - 0.15) / widths.sum()
        centres = (edges[1:] + edges[:-1]) / 2
        kilohertz = np.interp(centres, bark, hertz) / 1000
        threshold_db = (3.64 * kilohertz**-0.8 - 6.5 * np.exp(-0.6 * (kilohertz - 3.3) ** 2) - 8).clip(-6, 70)
        high_pass = 8 / (1 + (100 / (_HERTZ[:, None] + 1)) ** 4)

        def constant(values: Array) -> Tensor:
            return nn.Buffer(torch.tensor(values, dtype=torch.float32))

        self._bark = constant(_pooling(np.interp(edges, bark, hertz)) * high_pass * 0.32 / widths)
        self._level_band = constant(_pooling(np.array([325, 3300])))
        self._thirds = constant(_pooling(150 * 2 ** ((np.arange(16) - 0.5) / 3)))
        self._widths, self._threshold = constant(widths), constant(10 ** (threshold_db / 10))
        self._exponents = constant(0.23 * np.minimum(6 / (centres + 2), 2).clip(1) ** 0.15)

    def _heard(self, power: Tensor) -> Tensor:
        """In Bark bands, at the level of the listening test."""
        return power @ self._bark * (3.4e8 / ((power @ self._level_band).mean(1, keepdim=True) + 1e-4))

    def _audible(self, power: Tensor, times: float = 1) -> Tensor:
        return power * (power > times * self._threshold)

    def _loudness(self, power: Tensor) -> Tensor:
        grown = ((0.5 + 0.5 * power / self._threshold).log() * self._exponents).exp() - 1
        return 0.1866 * (2 * self._threshold) ** self._exponents * grown.relu()

    def opinion(self, test: Tensor, clean: Tensor) -> Tensor:
        """After wide-band PESQ, on its scale of 1 to 4.64.

        Rix, Beerends, Hollier and Hekstra, 2001: loudness differences per Bark band, beyond a masking dead zone,
        with added sound counted again and bad moments weighted up.
        """
        clean, test = self._heard(clean), self._heard(test)
        with torch.no_grad():  # a listener forgives a steady filter; training must not use that
            speaking = self._audible(clean, 100).sum(2, keepdim=True) > 1e7
            means = [(self._audible(x, 100) * speaking).mean(1, keepdim=True) + 1000 for x in (test, clean)]
            clean = clean * (means[0] / means[1]).clamp(0.01, 100)
        clean_total = self._audible(clean).sum(2, keepdim=True)
        scale = (clean_total + 5e3) / (self._audible(test).sum(2, keepdim=True) + 5e3)
        test = test * (0.8 * scale + 0.16 * scale.roll(1, 1) + 0.04 * scale.roll(2, 1)).clamp(3e-4, 5)
        wanted, found = self._loudness(clean), self._loudness(test)
        difference = ((found - wanted).abs() - 0.25 * torch.minimum(found, wanted)).relu() * self._widths
        added = (1.2 * ((test + 50) / (clean + 50)).log()).exp()
        added = added.clamp_max(12) * (added - 2.5).clamp(0, 1)
        softness = ((clean_total[..., 0] + 1e5) / 1e7) ** 0.04

        def over_time(disturbance: Tensor) -> Tensor:
            syllables = ((disturbance / softness).clamp_max(45) ** 6).unfold(1, 20, 10).mean(2)
            return ((syllables + 1e-6) ** (1 / 3)).mean(1).sqrt()

        symmetric = over_time((difference.square().sum(2) * self._widths.sum() + 1e-6).sqrt())
        raw = 4.5 - 0.1 * symmetric - 0.0309 * over_time((difference * added).sum(2))
        return 0.999 + 4 * torch.sigmoid(1.3669 * raw - 3.8224)  # the mapping of ITU-T P.862.2

    def intelligibility(self, test: Tensor, clean: Tensor) -> Tensor:
        """After STOI: the correlation of third-octave envelopes over 384 ms, where there is speech."""

        def pieces(values: Tensor) -> Tensor:
            return values.unfold(1, 24, 12)

        def size(envelope: Tensor) -> Tensor:
            return (envelope.square().sum(3, keepdim=True) + 1e-9).sqrt()

        clean, test = clean @ self._thirds, test @ self._thirds
        loud = clean.sum(2, keepdim=True)
        active = pieces((loud > 1e-4 * loud.amax(1, keepdim=True) + 1e-9).float())
        count = active.sum(3, keepdim=True)
        clean, test = (pieces((power + 1e-7).sqrt()) * active for power in (clean, test))
        test = torch.minimum(test * (size(clean) / size(test)), 6.6 * clean)
        clean, test = ((x - x.sum(3, keepdim=True) / count.clamp_min(1)) * active for x in (clean, test))
        correlation = (clean * test).sum(3, keepdim=True) / (size(clean) * size(test))
        return (correlation * count).mean(2).sum((1, 2)) / count.sum((1, 2, 3)).clamp_min(1)
