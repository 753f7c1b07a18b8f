"""Training studio, on scenes at 48 kHz."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..acoustics import amplitude
from ..corpus import Corpus
from ..draws import chance, uniform
from ..loss import Emphasis, Loss, Measures, buried_error, compared, size_error, spectral_error
from ..mixing import Mixer, Scenes, level
from ..spectra import View
from ..task import Task
from .network import BINS, LOW_BINS, Network, top_power

_FRAMES = 384  # about 6 s
# Frame lengths at 16 kHz in which spectra are compared, each with its share of the error and the share of phase in it.
_VIEWS = {512: (0.6, 0.35), 128: (0.2, 0.15), 1024: (0.2, 0.15)}


class Batch(NamedTuple):
    low: Tensor
    top: Tensor
    dry: Tensor
    wanted_low: Tensor
    wanted_top: Tensor


def _batch(scenes: Scenes) -> Batch:
    """Levelled as the product does it, give or take 5 dB. Some scenes end early, as a short file does."""
    count = len(scenes.noisy)
    ends = torch.where(chance(count, 0.12), uniform(count, 60, _FRAMES), _FRAMES)
    present = (torch.arange(_FRAMES) < ends)[..., None, None]
    scale = (amplitude(uniform(count, -5, 5)) * (ends / _FRAMES).sqrt())[..., None, None]
    scale = present * scale / level(scenes.noisy * present)
    noisy, wanted = scenes.noisy[:, :, :BINS] * scale, scenes.wanted[:, :, :BINS] * scale
    low, wanted_low = (spectra[:, :, :LOW_BINS].contiguous() for spectra in (noisy, wanted))
    return Batch(low, top_power(noisy), scenes.dry[:, 0].float(), wanted_low, top_power(wanted))


class _Judge(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.loss = Loss(Emphasis(error=12, snr=0.06, opinion=0.5, intelligibility=4))

    def forward(self, found: list[Tensor], wanted: list[Tensor], gain: Tensor, batch: Batch) -> Measures:
        pairs = [compared(*pair) for pair in zip(found, wanted, strict=True)]
        error = sum(
            share * spectral_error(pair, phase).mean((1, 2))
            for pair, (share, phase) in zip(pairs, _VIEWS.values(), strict=True)
        )
        kept = gain.square() * batch.top
        top = size_error(kept, batch.wanted_top) + buried_error(kept, batch.wanted_top, batch.top)
        return self.loss(pairs[0], error=error, top=top.mean((1, 2)))


class StudioTask(Task):
    rate, batch, steps, peak_rate = 48000, 48, 43000, 2.5e-3

    def __init__(self) -> None:
        self.network, self._judge = Network(), _Judge()
        self._views = [View(length) for length in _VIEWS]

    def compile(self) -> None:
        """Block by block, which takes a fraction of the whole network's time."""
        torch.compiler.config.recompile_limit = 64
        self.network.encode = torch.compile(self.network.encode, dynamic=False)
        self.network.decode = torch.compile(self.network.decode, dynamic=False)
        for module in *self.network.blocks, self._judge:
            module.compile(dynamic=False)

    def batches(self, corpus: Corpus, count: int, uses: int) -> Iterator[Batch]:
        return map(_batch, Mixer(corpus, _FRAMES, dried=0.25).batches(count, 8, uses))

    def measure(self, batch: Batch) -> Measures:
        with torch.autocast(batch.low.device.type, torch.bfloat16):
            low, gain = self.network(batch.low, batch.top, batch.dry)
        found, wanted = ([view(spectra) for view in self._views] for spectra in (low, batch.wanted_low))
        return self._judge(found, wanted, gain, batch)
