"""The Python API: `enhance` for arrays, `Enhancer` for streams."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..dictionary.file import Dictionary
from ..errors import DenoiseError, UsageError
from ..kernels.frames import keep_rejected, keep_silence
from ..limits import MAX_AMPLITUDE, MAX_CHANNELS, NOISE_SAMPLE_SECONDS, check_layout
from ..methods import DEFAULT, build
from ..methods.base import Frames, Method
from ..spectral.stft import Analysis, Synthesis, audible, power_of
from .channel import Channel

_STEP = 1 << 18  # samples at a time, which bounds the working memory
_SHORTEST_SAMPLE_MS = 100


class Enhancer:
    """Denoises a stream, block by block. The output does not depend on how it is cut into blocks.

    Args:
        rate: Samples per second, from 8,000 to 192,000.
        channels: How many columns a block has.
        method: A name from `denoise info`.
        preset: "tuned", or "paper" for the methods that have one.
        settings: Changes to the method's settings, by name.
        dictionaries: Files from `denoise train-dict`, to use in place of the shipped ones.
        max_reduction: The most that anything is turned down, in dB. The default is the method's own.
        noise: A sample of the noise alone, at any level. One with as many channels as the stream
            teaches each channel its own noise.
        noise_rate: The sample's rate, if it is not `rate`.
        link_channels: Give every channel the same gain, which holds a stereo image still.
        spread: A function like `map`, to run the channels on several threads.
    """

    def __init__(
        self,
        rate: int,
        channels: int = 1,
        method: str = DEFAULT,
        *,
        preset: str = "tuned",
        settings: Mapping[str, float | str] = {},
        dictionaries: Sequence[Dictionary | PathLike[str] | str] = (),
        max_reduction: float | None = None,
        noise: ArrayLike | None = None,
        noise_rate: int | None = None,
        link_channels: bool = False,
        spread: Callable[..., Iterable[Any]] = map,
    ) -> None:
        check_layout(rate, channels)
        rate = int(rate)
        chosen = build(method, rate, preset, settings, dictionaries, taught=noise is not None)
        reduction = chosen.max_reduction if max_reduction is None else max_reduction
        if not reduction >= 0:
            raise UsageError(f"the maximum reduction must be 0 dB or more, not {reduction}")
        samples = [None] * channels if noise is None else _sample_power(noise, noise_rate or rate, channels, chosen)

        self.remarks: list[str] = []
        """What the method has to tell the user, such as the dictionary that it picked."""
        self._hop, self._lookahead = chosen.framing.hop(rate), chosen.lookahead
        self._delay = (chosen.framing.overlap - 1 + chosen.lookahead) * self._hop
        self.latency = (self._delay + self._hop) / rate
        """The most seconds by which the output trails the input, after the first second of sound."""

        self._depth, self._linked, self._spread = 1 - 10 ** (-reduction / 20), link_channels, spread
        self._lanes = [_Lane(chosen, rate, Channel(chosen, rate, s, self.remarks.append)) for s in samples]
        self._held: Array = np.zeros((self._delay, channels), np.float32)  # input not yet given back
        self._to_skip, self._flat, self._flushed = self._delay, channels == 1, False

    def process(self, block: ArrayLike) -> Array:
        """Take float samples, (samples,) or (samples, channels), and return the output that is ready."""
        if self._flushed:
            raise UsageError("this stream was flushed; make a new Enhancer for the next one")
        samples = _checked(block)
        self._flat = samples.ndim == 1
        samples = samples[:, None] if self._flat else samples
        if samples.shape[1] != len(self._lanes):
            raise UsageError(f"expected the shape (samples, {len(self._lanes)}), not {np.shape(block)}")
        done = [self._advance(samples[at : at + _STEP], last=False) for at in range(0, len(samples) or 1, _STEP)]
        return self._shaped(done[0] if len(done) == 1 else np.concatenate(done))

    def flush(self) -> Array:
        """End the stream and return the rest, so that as many samples have come out as went in."""
        owed, self._flushed = (0 if self._flushed else len(self._held) - self._to_skip), True
        padding = np.zeros((self._delay + -len(self._held) % self._hop, len(self._lanes)), self._held.dtype)
        return self._shaped(self._advance(padding, last=True)[:owed])

    def _shaped(self, samples: Array) -> Array:
        return samples[:, 0] if self._flat else samples

    def _advance(self, samples: Array, last: bool) -> Array:
        """The output is the input less what the gains reject, so a gain of 1 is exact at any bit depth."""
        held = np.concatenate((self._held, samples))
        ready = min(self._spread(lambda lane, column: lane.analyse(column, last), self._lanes, samples.T))
        done, self._held = held[: ready * self._hop], held[ready * self._hop :]
        if not ready:
            return done
        frames, gains = zip(*self._spread(lambda lane: lane.take(ready), self._lanes), strict=True)
        if self._linked and len(gains) > 1:
            gains = (_shared_gain(frames, gains),) * len(gains)
        list(self._spread(lambda lane, *work: lane.subtract(*work, self._depth), self._lanes, frames, gains, done.T))
        skipped = min(self._to_skip, len(done))
        self._to_skip -= skipped
        return done[skipped:]


class _Lane:
    """One channel's way from samples to frames and back."""

    def __init__(self, method: Method, rate: int, channel: Channel) -> None:
        self._analysis, self._synthesis = Analysis(method.framing, rate), Synthesis(method.framing, rate)
        self._channel, self._lookahead, self._hop = channel, method.lookahead, method.framing.hop(rate)
        # The frames that await their gains; the estimator has seen the first `lookahead` of them.
        self._spectra: Array = np.zeros((method.lookahead, method.framing.bins(rate)), np.complex64)
        self._power = power_of(self._spectra)

    def analyse(self, samples: Array, last: bool) -> int:
        """Queue the frames that the samples complete; return how many can be taken."""
        spectra = self._analysis(samples)
        if len(spectra):
            self._spectra = np.concatenate((self._spectra, spectra)) if len(self._spectra) else spectra
            self._power = power_of(self._spectra)
        return self._channel.ready(self._frames(self._lookahead, len(self._spectra)), last)

    def _frames(self, start: int, count: int) -> Frames:
        return Frames(self._spectra[start : start + count], self._power[start : start + count])

    def take(self, count: int) -> tuple[Frames, Array]:
        taken = self._frames(0, count), self._channel.gains(self._frames(self._lookahead, count))
        self._spectra, self._power = self._frames(count, len(self._spectra))
        return taken

    def subtract(self, frames: Frames, gains: Array, samples: Array, depth: float) -> None:
        rejected = np.empty_like(frames.spectra)
        keep_rejected(frames.spectra, gains, depth, rejected)
        removed = self._synthesis(rejected)
        keep_silence(np.ascontiguousarray(samples, np.float32), self._hop, removed)
        samples -= removed


def _shared_gain(frames: Sequence[Frames], gains: Sequence[Array]) -> Array:
    """The one gain nearest to what each channel asks for: their mean, weighted by power."""
    weighted = sum(gain * each.power for each, gain in zip(frames, gains, strict=True))
    return np.asarray(weighted / (sum(each.power for each in frames) + np.float32(1e-35)))


def _checked(audio: ArrayLike) -> Array:
    samples = np.asarray(audio)
    if samples.dtype.kind != "f":
        raise UsageError(f"samples must be floats, not {samples.dtype}; divide integer PCM by its full scale")
    if samples.ndim not in (1, 2):
        raise UsageError(f"expected the shape (samples,) or (samples, channels), not {samples.shape}")
    if samples.size and not -MAX_AMPLITUDE < float(samples.min()) <= float(samples.max()) < MAX_AMPLITUDE:
        raise DenoiseError(f"samples must be finite and within ±{MAX_AMPLITUDE:g}")
    return samples


def _columns(audio: ArrayLike) -> Array:
    """A whole recording as (samples, channels)."""
    samples = np.asarray(audio)
    if samples.ndim == 2 and (samples.shape[1] > MAX_CHANNELS or samples.shape[1] > max(len(samples), 32)):
        raise UsageError(f"the shape {samples.shape} looks like (channels, samples); pass audio.T")
    return samples[:, None] if samples.ndim == 1 else samples if samples.ndim == 2 else _checked(samples)


def _sample_power(noise: ArrayLike, rate: int, channels: int, method: Method) -> list[Any]:
    """The audible frames of a noise sample for each channel; None for a channel where it is silent."""
    columns = _checked(_columns(noise)[: NOISE_SAMPLE_SECONDS * rate])
    check_layout(rate, columns.shape[1])
    frames = [power_of(Analysis(method.framing, rate)(column))[method.framing.overlap - 1 :] for column in columns.T]
    frames = [power[audible(power)] for power in frames]
    if len(columns) * 1000 < _SHORTEST_SAMPLE_MS * rate or not any(map(len, frames)):
        raise DenoiseError(f"the noise sample is silent, or shorter than {_SHORTEST_SAMPLE_MS} ms")
    own = frames if len(frames) == channels else [np.concatenate(frames)] * channels
    return [power if len(power) else None for power in own]


def enhance(audio: ArrayLike, rate: int, method: str = DEFAULT, **options: Any) -> Array:
    """Denoise a whole recording of floats, (samples,) or (samples, channels). Options are those of `Enhancer`."""
    samples = _columns(audio)
    enhancer = Enhancer(rate, samples.shape[1], method, **options)
    return np.concatenate((enhancer.process(samples), enhancer.flush())).reshape(np.shape(audio))
