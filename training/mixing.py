"""Random scenes of speech and noise, varied as widely as real recordings are, and made many at a time."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, fft
from torch.nn import functional as F

from denoise_cli.spectral.stft import Framing, window

from .acoustics import Acoustics, amplitude, size, unit
from .corpus import Corpus, Recording
from .draws import chance, choice, log_uniform, normal, uniform, wander, whole
from .noises import noises

FRAMING = Framing()
BIN_HZ = 1000 / FRAMING.fft_ms
LEVEL_BINS = slice(3, 256)  # 94 Hz to 8 kHz
_SPEEDS = {0.83: 3, 0.88: 6, 0.94: 8, 1: 36, 1.05: 12, 1.12: 12, 1.17: 6, 1.25: 5, 1.33: 4, 1.6: 3, 2: 5}
_NYQUISTS: dict[float, float] = {4000: 11, 8000: 36, 11025: 3, 12000: 2, 16000: 3, 22050: 20, 24000: 25}


class Parts(NamedTuple):
    """What scenes are mixed from, a row each. The sounds are samples, and speech and noise have unit RMS."""

    speech: Tensor
    wanted: Tensor  # the speech, without its room if it is to be dried
    noise: Tensor
    nyquist: Tensor  # half the rate of the file that the scene stands for
    dry: Tensor
    speakers: list[Recording | None]  # where the speech is from, if it kept its pitch


class Scenes(NamedTuple):
    """Spectra are scenes × frames × bins × (real, imaginary); `noisy` is at unit `level`. The rest is as in `Parts`."""

    noisy: Tensor
    wanted: Tensor
    nyquist: Tensor
    dry: Tensor
    speakers: list[Recording | None]


def level(spectra: Tensor) -> Tensor:
    """The RMS of each scene in the band of speech."""
    band = spectra[:, :, LEVEL_BINS]
    return torch.linalg.vector_norm(band, dim=(1, 2, 3), keepdim=True) * math.sqrt(2 / band[0].numel()) + 1e-15


def analysed(samples: Tensor, rate: int) -> Tensor:
    """The spectra of each row, in the product's frames."""
    hop = FRAMING.hop(rate)
    frames = F.pad(samples, (hop, 0)).unfold(1, 2 * hop, hop)
    return torch.view_as_real(fft.rfft(frames * torch.tensor(window(2 * hop))))


def own_floor(a: Acoustics, count: int) -> Tensor:
    """Hiss, and rumble that is mostly too low to hear, for speech of unit size."""
    white = torch.view_as_complex(torch.rand(len(a.hertz), 2) - 0.5) * math.sqrt(6)
    hiss = unit(a.response(a.equaliser(count, 3, uniform(count, -5, -1)))) * amplitude(uniform(count, -60, -40))
    rumble = unit(a.response(a.low_pass(log_uniform(count, 6, 80), 1.5))) * amplitude(uniform(count, -40, -20))
    return white * (hiss + rumble * chance(count, 0.45))


class Mixer:
    """Scenes of `frames` frames, of which `dried` is the share whose room is to go too.

    With `floor`, the wanted speech has a faint hiss and rumble of its own, as a clean recording has.
    """

    def __init__(self, corpus: Corpus, frames: int, dried: float = 0, floor: bool = False) -> None:
        self._frames, self._dried, self._floor = frames, dried, floor
        self._a = Acoustics(corpus, frames * FRAMING.hop(corpus.rate))

    def _with_treble(self, spectra: Tensor, top: Tensor) -> tuple[Tensor, Tensor]:
        """Most narrow recordings get a treble: copies of their top fifth, shifted up and falling off.

        A wider slice would start far louder than it ends, and leave a ridge at each seam for a network to learn.
        """
        a = self._a
        rows = (chance(len(top), 0.7) & (top < min(14000, 0.48 * a.rate)))[:, 0]
        count, end = int(rows.sum()), (0.92 * top[rows] * a.length / a.rate).long()
        above, width = torch.arange(len(a.hertz)) - end, (0.2 * end).long()
        source = torch.where(above < 0, above, above % width - width) + end
        fall = uniform(count, -5, -1) - uniform(count, 0.5, 2.5) * above * (a.rate / a.length / 1000)
        spectra[rows] = spectra[rows].gather(1, source) * amplitude(fall * (above >= 0))
        return spectra, torch.where(rows[:, None], a.rate / 2, top)

    def _performed(self, voice: Tensor, top: Tensor) -> tuple[Tensor, Tensor]:
        """With pauses, a second speaker, changes of level and clipping."""
        a, count = self._a, len(voice)
        away = a.span(count, 0.4, min(7, 0.6 * a.length / a.rate), 0.04) * chance(count, 0.4)
        second = chance(count, 0.2)  # takes over in the pause, and now and then talks across the first
        other = voice.roll(1, 0) * (second * amplitude(uniform(count, -12, 6))) * away
        voice = voice * (1 - away * ~(second & chance(count, 0.25))) + other
        # Recordings tend to open with a pause. The middle has one too, because a scene may be cut in two there.
        opening = log_uniform(2 * count, 0.2, 1.5) * chance(2 * count, 0.5)
        voice *= ((a.seconds[: a.length // 2] - opening) / 0.04 + 1).clamp(0, 1).view(count, -1)
        voice *= amplitude(uniform(count, 0, 6) * chance(count, 0.25) * wander(count, 6, a.length))
        ceiling = voice.abs().amax(1, keepdim=True) * torch.where(chance(count, 0.03), uniform(count, 0.15, 0.7), 1)
        return voice.clamp(-ceiling, ceiling), torch.where(second, torch.minimum(top, top.roll(1, 0)), top)

    def _voices(self, recordings: list[Recording]) -> tuple[Tensor, Tensor, Tensor]:
        """Long spectra of speech before any room, and the top frequency and the speed of each."""
        a, count = self._a, len(recordings)
        spectra, speeds = a.played(recordings, _SPEEDS)
        spectra, top = self._with_treble(spectra, torch.tensor([[each.top_hz] for each in recordings]) * speeds)
        curve = a.equaliser(count, 4.5, normal(count, -0.1, 1.3)) * chance(count, 0.7)
        spectra *= a.response(curve + a.high_pass(log_uniform(count, 8, 110), 2))
        voice, top = self._performed(unit(fft.irfft(spectra)), top)
        return unit(fft.rfft(voice)), top, speeds

    def _chain(self, top: Tensor) -> tuple[Tensor, Tensor]:
        """The response of a recorder, codec or telephone line, and half the rate of its file."""
        a, count = self._a, len(top)
        nyquist = choice(count, _NYQUISTS).clamp_max(a.rate / 2)
        edge = torch.where(chance(count, 0.12), log_uniform(count, 3400, 18000), nyquist * uniform(count, 0.92, 1.06))
        edge = torch.where(chance(count, 0.06), edge, torch.minimum(edge, top))  # noise seldom reaches above speech
        nyquist = torch.where((edge < 8000) & chance(count, 0.7), nyquist.clamp_max(8000), nyquist)
        telephone = chance(count, torch.where(nyquist == 4000, 0.6, 0.02))
        edge = torch.where(telephone, torch.minimum(edge, uniform(count, 3300, 3900)), edge)
        low_pass = torch.sigmoid((edge - a.hertz) / (edge * log_uniform(count, 0.003, 0.03))) * (a.hertz < nyquist)
        return low_pass * a.response(telephone * a.high_pass(uniform(count, 120, 350), uniform(count, 2, 5))), nyquist

    def parts(self, count: int) -> Parts:
        a, recordings = self._a, self._a.corpus.speech.draw(count)
        voice, top, speeds = self._voices(recordings)
        chain, nyquist = self._chain(top)
        dry = chance(count, self._dried)
        tails = a.tails(count) * amplitude(uniform(count, -18, 4)) * chance(count, torch.where(dry, 0.8, 0.2))
        floor = own_floor(a, count) if self._floor else 0

        def recorded(tails: Tensor) -> Tensor:
            return fft.irfft((a.in_room(voice, tails) + floor) * chain)

        speech = wanted = recorded(tails)
        if self._dried:  # the first reflections stay, since they colour a voice rather than smear it
            wanted = recorded(tails * torch.where(dry, (-60 * (a.seconds[: a.rate] - 0.012).clamp_min(0)).exp(), 1))
        noise, scale = (
            unit(fft.irfft(noises(a, count) * chain)) * math.sqrt(a.length),
            math.sqrt(a.length) / size(speech),
        )
        speakers = [each if speed == 1 else None for each, (speed,) in zip(recordings, speeds.tolist(), strict=True)]
        return Parts(speech * scale, wanted * scale, noise, nyquist, dry, speakers)

    def batches(self, count: int, pool: int, uses: int) -> Iterator[Scenes]:
        """Batches of `count` scenes. Parts are costly, so `pool` batches' worth are each mixed `uses` times."""
        rate = self._a.rate
        while True:
            parts = self.parts(count * pool)
            speech, noise = analysed(parts.speech, rate), analysed(parts.noise, rate)
            wanted = analysed(parts.wanted, rate) if self._dried else speech
            for _ in range(uses):
                for rows in torch.randperm(count * pool).split(count):
                    shifted, nyquist = noise[rows].roll(whole(0, self._frames), 1), parts.nyquist[rows]
                    spectra = _mixed(speech[rows], wanted[rows], shifted, nyquist)
                    yield Scenes(*spectra, nyquist, parts.dry[rows], [parts.speakers[row] for row in rows.tolist()])


def _mixed(speech: Tensor, wanted: Tensor, noise: Tensor, nyquist: Tensor) -> tuple[Tensor, Tensor]:
    """Noisy and wanted spectra at random SNRs. A few scenes have no noise, and a few no speech."""
    count, _, bins, _ = speech.shape
    draw = uniform(count)
    snr = torch.where(draw < 0.2, uniform(count, 18, 40), uniform(count, -4, 20))
    snr = torch.where(draw < 0.06, 200, torch.where(draw > 0.97, uniform(count, -12, -4), snr))
    spoken = (~chance(count, 0.03) | (draw < 0.06))[..., None, None]
    noisy = (speech * spoken).addcmul_(noise, amplitude(-snr)[..., None, None])
    scale = 1 / level(noisy)
    # Rounding noise, which also fills what a low-pass left empty.
    noisy.addcmul_(torch.randn_like(noisy[0]), amplitude(uniform(count, -90, -52))[..., None, None] / scale)
    scale = scale * (torch.arange(bins) * BIN_HZ <= nyquist)[:, None, :, None].expand(-1, -1, -1, 2)
    return noisy.mul_(scale), wanted * (scale * spoken)
