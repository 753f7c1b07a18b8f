"""The loss of all training: the error of compressed spectra, less the SNR and imitations of PESQ and STOI."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .quality import Ear

Measures = dict[str, Tensor]  # means over a batch; "loss" is among them


class Comparison(NamedTuple):
    """All that the loss needs of found spectra F and wanted spectra W. Each is scenes × frames × bins."""

    found: Tensor  # |F|²
    wanted: Tensor  # |W|²
    cross: Tensor  # Re(F W*)


class Emphasis(NamedTuple):
    """The weight of each term."""

    error: float
    snr: float
    opinion: float
    intelligibility: float


def compared(found: Tensor, wanted: Tensor) -> Comparison:
    """For spectra whose last axis is (real, imaginary)."""
    (a, b), (c, d) = found.unbind(-1), wanted.unbind(-1)
    return Comparison(a * a + b * b, c * c + d * d, a * c + b * d)


def _compressed(power: Tensor) -> Tensor:
    """The size to the power 0.3, which is about how loud it sounds."""
    return (0.15 * (power + 1e-8).log()).exp()


def size_error(found: Tensor, wanted: Tensor) -> Tensor:
    """The squared error of compressed sizes, from their powers. Lost speech counts one and a half times."""
    apart = _compressed(found) - _compressed(wanted)
    return apart.square() + 0.5 * apart.clamp_max(0).square()


def spectral_error(c: Comparison, phase: float) -> Tensor:
    """`size_error`, of which the share `phase` gives way to the squared distance of the compressed complex values."""
    found, wanted = _compressed(c.found), _compressed(c.wanted)
    cosine = c.cross * ((c.found + 1e-8) * (c.wanted + 1e-8)).rsqrt()
    distance = found.square() + wanted.square() - 2 * found * wanted * cosine
    return (1 - phase) * size_error(c.found, c.wanted) + phase * distance


def buried_error(found: Tensor, wanted: Tensor, noisy: Tensor) -> Tensor:
    """All that is kept of a band whose speech lies over 15 dB under its noise, from the three powers.

    Judged by size alone, the best answer there is noise turned down to the speech's size, which is heard as hiss.
    """
    return (1 - wanted / (0.03 * noisy + 1e-11)).clamp_min(0) * _compressed(found).square()


class Loss(nn.Module):
    """For noisy scenes of about unit level."""

    def __init__(self, emphasis: Emphasis) -> None:
        super().__init__()
        self._emphasis, self._ear = emphasis, Ear()

    def judge(self, found: Tensor, wanted: Tensor) -> Measures:
        """The loss of one view of the spectra."""
        measures: Measures = self(compared(found, wanted))
        return measures

    def forward(self, c: Comparison, **errors: Tensor) -> Measures:
        """`errors` are each scene's mean errors of compressed spectra, which add up; by default, that of `c`."""
        errors = errors or {"error": spectral_error(c, 0.3).mean((1, 2))}
        power, loudness = c.wanted.mean((1, 2)), _compressed(c.wanted).square().mean((1, 2)) + 0.03
        residue = (c.found + c.wanted - 2 * c.cross).mean((1, 2)).clamp_min(0) / (power + 1e-3)
        heard = {
            "snr": -10 * torch.log10(residue + 1e-4),
            "opinion": self._ear.opinion(c.found, c.wanted),
            "intelligibility": self._ear.intelligibility(c.found, c.wanted),
        }
        spoken = power > 1e-3  # the three mean nothing without speech
        gains = {name: (values * spoken).sum() / spoken.sum().clamp_min(1) for name, values in heard.items()}
        costs = {name: (values / loudness).mean() for name, values in errors.items()}
        gain = sum(getattr(self._emphasis, name) * value for name, value in gains.items())
        return {"loss": self._emphasis.error * torch.stack(list(costs.values())).sum() - gain, **costs, **gains}
