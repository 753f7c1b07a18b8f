"""Training studio, on scenes at 48 kHz."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from denoise_cli.kernels.studio import LIVE_FRAMES, LOW_BINS, follow_level

from ..acoustics import amplitude
from ..conversation import Request
from ..corpus import Corpus
from ..draws import chance, normal, uniform
from ..loss import Emphasis, Loss, Measures, buried_error, compared, size_error, spectral_error
from ..mixing import Mixer, Scenes, level
from ..spectra import Views, power_of
from ..task import Task, reduced_precision
from .network import BINS, Network, top_power

_FRAMES = 384  # about 6 s
# Frame lengths at 16 kHz in which spectra are compared, each with its share of the error and the share of phase in it.
_VIEWS = {512: (0.6, 0.35), 128: (0.2, 0.15), 1024: (0.2, 0.15)}


class Batch(NamedTuple):
    low: Tensor
    top: Tensor
    scales: Tensor  # of each frame, for the network's input
    request: Request
    remembers: Tensor  # which scenes keep the network's memory from the batch before
    wanted_low: Tensor
    wanted_top: Tensor
    noise_power: Tensor


def _batch(scenes: Scenes) -> Batch:
    """Levelled as the product does it, give or take 5 dB. Some scenes end early, as a short file does."""
    count = len(scenes.noisy)
    ends = torch.where(chance(count, 0.12), uniform(count, 60, _FRAMES), _FRAMES)
    present = (torch.arange(_FRAMES) < ends)[..., None, None]
    scale = (amplitude(uniform(count, -5, 5)) * (ends / _FRAMES).sqrt())[..., None, None]
    scale = present * scale / level(scenes.noisy * present)
    noisy, wanted = scenes.noisy[:, :, :BINS] * scale, scenes.wanted[:, :, :BINS] * scale
    low, wanted_low = (spectra[:, :, :LOW_BINS].contiguous() for spectra in (noisy, wanted))
    return Batch(
        low,
        top_power(noisy),
        scales=torch.ones(count, _FRAMES),
        request=scenes.request,
        remembers=torch.zeros(count),
        wanted_low=wanted_low,
        wanted_top=top_power(wanted),
        noise_power=scenes.noise_power * scale[:, :, 0, 0] ** 2,
    )


def _live(batch: Batch) -> Batch:
    """Levelled as the frames arrive. Half of the scenes are from the middle of a stream that was louder or softer."""
    count = len(batch.low)
    power = power_of(batch.low)
    remembers, before = chance(count, 0.5)[:, 0], amplitude(normal(count, 0, 9)) ** 2
    states = (before * torch.tensor([1, 0, 1]) + torch.tensor([0, 1e9, 0])) * remembers[:, None]
    scales = np.empty(power.shape[:2], np.float32)
    for scene, state in enumerate(states.double().cpu().numpy()):
        follow_level(power[scene], state, scales[scene])
    return batch._replace(scales=torch.tensor(scales.clip(max=1e4)), remembers=remembers.float())


class _Judge(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.loss = Loss(Emphasis(error=12, snr=0.06, opinion=0.5, intelligibility=4, lost=3))

    def forward(self, found: list[Tensor], wanted: list[Tensor], gain: Tensor, batch: Batch) -> Measures:
        pairs = [compared(*pair) for pair in zip(found, wanted, strict=True)]
        error = sum(
            share * spectral_error(pair, phase).mean((1, 2))
            for pair, (share, phase) in zip(pairs, _VIEWS.values(), strict=True)
        )
        kept = gain.square() * batch.top
        top = size_error(kept, batch.wanted_top) + buried_error(kept, batch.wanted_top, batch.top)
        return self.loss(pairs[0], batch.noise_power[:, 1:], error=error, top=top.mean((1, 2)))


class StudioTask(Task):
    rate, batch, steps, peak_rate = 48000, 48, 43000, 2.5e-3

    chunk: ClassVar[int | None] = None

    def __init__(self) -> None:
        self.network, self._judge = Network(self.chunk), _Judge()
        self._views = Views(*_VIEWS)
        self._memories: dict[bool, Tensor] = {}  # training's, and validation's

    def compile(self) -> None:
        """Block by block, which takes a fraction of the whole network's time."""
        torch.compiler.config.recompile_limit = 64
        self.network.encode = torch.compile(self.network.encode, dynamic=False)
        self.network.decode = torch.compile(self.network.decode, dynamic=False)
        for module in *self.network.blocks, self._judge:
            module.compile(dynamic=False)

    def batches(self, corpus: Corpus, count: int, uses: int) -> Iterator[Batch]:
        return map(_batch, Mixer(corpus, _FRAMES, requests=True).batches(count, 8, uses))

    def measure(self, batch: Batch) -> Measures:
        training = self.network.training
        memory = self._memories[training] * batch.remembers[:, None, None, None] if training in self._memories else None
        with reduced_precision(batch.low.device):
            low, gain, self._memories[training] = self.network(*batch[:4], memory)
        return self._judge(self._views(low), self._views(batch.wanted_low), gain, batch)


class LiveStudioTask(StudioTask):
    chunk, steps, peak_rate = LIVE_FRAMES, 10000, 6e-4  # it starts from the offline weights

    def batches(self, corpus: Corpus, count: int, uses: int) -> Iterator[Batch]:
        return map(_live, super().batches(corpus, count, uses))
