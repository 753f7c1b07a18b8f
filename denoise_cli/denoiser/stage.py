"""The stage that runs a method on every channel."""

import numpy as np

from ..arrays import Array, Backlog
from ..methods.base import Estimator, Method, Setup, depth_of
from ..options import Options
from ..spectral.stft import Frames
from ..stages.base import Findings, Signal, Stage, no_samples
from .channel import Channel
from .link import Link
from .noise_sample import sample_frames
from .pauses import Pausing
from .warm_up import WarmUp

_STEP = 1 << 17  # samples filtered at a time, which bounds the working memory
_MOST_AHEAD = 16  # each takes about 50 MB, and one thread cannot read and write for more


class Denoiser(Stage):
    """Takes blocks of (samples, channels), and returns the samples whose frames all channels have answered."""

    def __init__(self, signal: Signal, method: Method, options: Options, findings: Findings) -> None:
        super().__init__(signal)
        rate, channels = signal.rate, signal.channels
        samples = sample_frames(options.noise, options.noise_rate or rate, channels, method)
        linked, self._method = channels > 1 and options.link_channels is not False, method
        self._paired = linked and channels == 2 and method.hears_pairs and samples[0] is samples[1]
        ahead = -(-min(options.ahead * (2 if self._paired else 1), _MOST_AHEAD) // channels)  # a pair may share a task

        def channel(number: int, sample: Frames | None) -> Channel:
            def start(opening: Frames) -> Estimator:
                main_voice, side = options.voices == "main", number if self._paired else None
                setup = Setup(opening, sample, findings.note, options.dry, main_voice, options.spread, ahead, side)
                return Pausing(method, method.start(setup))

            if method.opening:
                return Channel(method, WarmUp(method, start, options.live))
            return Channel(method, start(Frames.silent(0, method.framing.bins(rate))))

        self._channels = [channel(number, sample) for number, sample in enumerate(samples)]
        self._link = Link(channels, method.framing, always=bool(options.link_channels)) if linked else None
        # A pool whose threads waited for tasks in the same pool would never finish.
        self._spread = map if method.task_frames else options.spread
        # The user's own bound covers the hum remover too, so a later stage applies it, in place of the method's.
        self._depth = depth_of(method.max_reduction) if options.max_reduction is None else 1.0
        self._hop = method.framing.hop(rate)
        self.lead_in = (method.framing.overlap - 1) * self._hop  # the first frame starts this early
        self._held = Backlog(no_samples(channels))
        self._held.add(np.zeros((self.lead_in, channels), np.float32))
        running = ahead * method.task_frames * self._hop
        self.delay = method.latency - 1 + running  # the sample that completes a frame is answered at once
        self.opening_wait = 0 if options.live else max(method.opening - 1, 0) * self._hop

    def process(self, block: Array) -> Array:
        return self._advance(block, last=False)

    def flush(self) -> Array:
        padding = np.zeros((self.lead_in + -len(self._held) % self._hop, len(self._channels)), np.float32)
        return self._advance(padding, last=True)

    def _advance(self, block: Array, last: bool) -> Array:
        self._held.add(block)
        ready = self._estimate(block, last)
        self._method.end_block()
        done = np.concatenate(self._held.take_parts(ready * self._hop) or [block[:0]])  # a copy, to subtract from
        step = _STEP // self._hop * self._hop
        for at in range(0, len(done), step):
            self._filter(done[at : at + step])
        return done

    def _estimate(self, block: Array, last: bool) -> int:
        """How many frames have their filters in every channel."""
        channels = self._channels
        if not self._paired:
            return min(self._spread(lambda each, column: each.estimate(each.analyse(column), last), channels, block.T))
        spectra = [each.analyse(column) for each, column in zip(channels, block.T, strict=True)]
        pair = np.stack(spectra, axis=1)
        return min(each.estimate(own, last, pair) for each, own in zip(channels, spectra, strict=True))

    def _filter(self, samples: Array) -> None:
        def subtract(channel: Channel, spectra: Array, filters: Array, column: Array) -> None:
            channel.subtract(spectra, filters, column, self._depth)

        spectra, filters = zip(*(channel.take(len(samples) // self._hop) for channel in self._channels), strict=True)
        shared = self._link(spectra, filters) if self._link else filters
        list(self._spread(subtract, self._channels, spectra, shared, samples.T))
