"""The network of the studio method in PyTorch. It looks both ways in time, over the whole band.

Spectra are scenes × frames × BINS × (real, imaginary), with bin k at 31.25·k Hz; bins that a rate lacks are zero.
A frame becomes 36 tokens. Blocks mix them along time and along frequency in turn. Heads then give each bin under
8 kHz a filter over its four neighbours, and each band above a gain.
"""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from denoise_cli.arrays import Array

from ..spectra import NEIGHBOURS, moved
from .scan import scan

BINS, LOW_BINS = 768, 256  # up to 24 kHz, and up to 8 kHz
TOP_BAND = 8  # bins in a band above 8 kHz
_ZONES = ((0, 64, 4), (64, 128, 8), (128, 256, 16))  # first bin, end, bins in a token
_TOP_ZONE = (0, (BINS - LOW_BINS) // TOP_BAND, 16)  # the same, in bands
_TOKENS = sum((end - first) // size for first, end, size in (*_ZONES, _TOP_ZONE))
_BIN_FEATURES, _BAND_FEATURES, _TAPS = 8, 2, 10
_BLOCKS, _WIDTH, _STATE, _HIDDEN = 12, 96, 64, 96


def top_power(spectra: Tensor) -> Tensor:
    """The mean power of each band above 8 kHz."""
    return spectra[:, :, LOW_BINS:].square().flatten(2).unflatten(2, (-1, 2 * TOP_BAND)).sum(3) / TOP_BAND


def _sizes(power: Tensor) -> list[Tensor]:
    return [(power + 1e-7).log() / 6 + 0.8, 2 * (power + 1e-12) ** 0.15 - 1]


def _bin_features(low: Tensor) -> Tensor:
    """Each bin's size, and its turn of phase from the frame before, the frame after and the bin below."""
    real, imaginary = low.unbind(3)
    power = real * real + imaginary * imaginary
    scale = (power + 1e-7).rsqrt()
    real, imaginary, features = real * scale, imaginary * scale, _sizes(power)
    for shift in NEIGHBOURS[:3]:
        a, b = moved(real, *shift), moved(imaginary, *shift)
        features += [0.5 * (real * a + imaginary * b), 0.5 * (imaginary * a - real * b)]
    return torch.stack(features, 3)


def _patches(features: Tensor, first: int, end: int, size: int) -> Tensor:
    """The features of each token's bins, with half a token more on either side."""
    span = F.pad(features, (0, 0, size // 2, size // 2))[:, :, first : end + size]
    return torch.cat([half.unflatten(2, (-1, size)).flatten(3) for half in (span[:, :, :-size], span[:, :, size:])], 3)


def _filtered(low: Tensor, taps: Tensor) -> Tensor:
    """gain · (X + j · turn · X + four complex taps on X's neighbours in time and frequency)."""
    x, y = low.unbind(3)
    gain, turn, *weights = taps.float().unbind(3)
    real, imaginary = x - 0.25 * turn * y, y + 0.25 * turn * x
    for n, shift in enumerate(NEIGHBOURS):
        a, b, c, d = moved(x, *shift), moved(y, *shift), 0.25 * weights[2 * n], 0.25 * weights[2 * n + 1]
        real, imaginary = real + c * a - d * b, imaginary + c * b + d * a
    return torch.stack((real, imaginary), 3) * gain.sigmoid()[..., None]


def _normed(x: Tensor) -> Tensor:
    wide = x.float()
    return (wide * (wide.square().mean(-1, keepdim=True) + 1e-5).rsqrt()).to(x.dtype)


class Block(nn.Module):
    """A product, a gated running mean in each direction, and a product, added to the tokens."""

    def __init__(self, along_time: bool) -> None:
        super().__init__()
        self.along_time = along_time
        self.gates, self.out = nn.Linear(_WIDTH, 6 * _STATE), nn.Linear(2 * _STATE, _WIDTH, bias=False)
        with torch.no_grad():  # memories from under one step to about 60 frames, or 10 tokens
            self.gates.bias.view(2, 3, _STATE)[:, 1] = torch.linspace(-1.5, math.log(60 if along_time else 10), _STATE)

    def forward(self, x: Tensor) -> Tensor:
        scenes, frames, tokens, _ = x.shape
        axes = (scenes, frames, tokens) if self.along_time else (scenes * frames, tokens, 1)
        mixed = scan(self.gates(_normed(x)).view(*axes, 2, 3, _STATE))
        return x + self.out(mixed.view(scenes, frames, tokens, -1))


class Head(nn.Module):
    """From a zone's tokens, and the features that they were made of, to the outputs for its bins."""

    def __init__(self, patch: int, outputs: int) -> None:
        super().__init__()
        self.gates, self.final = nn.Linear(_WIDTH + patch, 2 * _HIDDEN), nn.Linear(_HIDDEN, outputs)
        nn.init.zeros_(self.final.weight)
        nn.init.zeros_(self.final.bias)

    def forward(self, x: Tensor, patch: Tensor) -> Tensor:
        value, emit = self.gates(torch.cat((x, patch), 3)).chunk(2, 3)
        return self.final(value * F.silu(emit)).flatten(2)


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        shapes = [(2 * size * _BIN_FEATURES, size * _TAPS) for _, _, size in _ZONES]
        shapes.append((2 * _TOP_ZONE[2] * _BAND_FEATURES, _TOP_ZONE[2]))
        self.embed = nn.ModuleList(nn.Linear(patch, _WIDTH, bias=False) for patch, _ in shapes)
        self.place = nn.Parameter(0.2 * torch.randn(_TOKENS, _WIDTH))
        self.dry = nn.Parameter(0.2 * torch.randn(_WIDTH))
        self.blocks = nn.ModuleList(Block(along_time=n % 2 == 0) for n in range(_BLOCKS))
        self.heads = nn.ModuleList(Head(*shape) for shape in shapes)

    def encode(self, low: Tensor, top: Tensor, dry: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The tokens, and each zone's patches."""
        kind = torch.bfloat16 if torch.is_autocast_enabled(low.device.type) else torch.float32
        below, above = _bin_features(low).to(kind), torch.stack(_sizes(top), 3).to(kind)
        patches = [*(_patches(below, *zone) for zone in _ZONES), _patches(above, *_TOP_ZONE)]
        x = torch.cat([embed(patch) for embed, patch in zip(self.embed, patches, strict=True)], 2)
        return (x + self.place + dry[:, None, None, None] * self.dry).to(kind), patches

    def decode(self, x: Tensor, patches: list[Tensor], low: Tensor) -> tuple[Tensor, Tensor]:
        zones = _normed(x).split([patch.shape[2] for patch in patches], 2)
        *taps, top = (head(zone, patch) for head, zone, patch in zip(self.heads, zones, patches, strict=True))
        return _filtered(low, torch.cat(taps, 2).unflatten(2, (LOW_BINS, _TAPS))), top.float().sigmoid()

    def forward(self, low: Tensor, top: Tensor, dry: Tensor) -> tuple[Tensor, Tensor]:
        """From the bins under 8 kHz and `top_power`: the speech's bins, and a gain for each top band.

        The scene has unit RMS from 94 Hz to 8 kHz. `dry` is 1 for a scene whose room is to go too, else 0.
        """
        x, patches = self.encode(low, top, dry)
        for block in self.blocks:
            x = block(x)
        return self.decode(x, patches, low)

    def exported(self) -> dict[str, Array]:
        """The weights as the product takes them, which is under PyTorch's own names."""
        return {name: values.cpu().numpy() for name, values in self.state_dict().items()}

    def load(self, arrays: Mapping[str, Array]) -> "Network":
        """The inverse of `exported`."""
        self.load_state_dict({name: torch.tensor(values) for name, values in arrays.items()})
        return self
