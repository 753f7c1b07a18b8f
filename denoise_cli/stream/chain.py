"""The stages of one stream, in their order: repairs, the method, and finishing."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ..arrays import Array, Backlog
from ..errors import DenoiseError
from ..limits import check_layout
from ..stages.base import LastStage, Series, Stage, no_samples, side_by_side
from ..stages.blend import Blend
from ..stages.channels import OneChannel
from ..stages.crop import Crop
from ..stages.declip import Declip
from ..stages.dehum import Dehum
from ..stages.headroom import Headroom
from ..stages.limiter import Limiter
from ..stages.loudness import Loudness
from ..stages.resample import Resample
from .denoiser import Denoiser
from .options import Options

_LEAD_IN, _LEAD_OUT = 6, 2  # seconds around a preview that the method hears, to sound as it would in the whole
_TRUE_PEAK = -1.0  # dBTP, unless the user says otherwise
_AUDIBLE_LIMITING = 3  # dB


class Blocks(NamedTuple):
    """What a chain gives out. `before` and `after` are the same samples; `output` may trail them."""

    before: Array  # the input
    after: Array  # denoised, but with the input's rate, channels and level
    output: Array  # finished


class Chain:
    """Blocks are (samples, channels), are taken to be finite floats, and must not change once they are given.

    `full_scale` is the largest sample that the output's format can hold; None if it has no such limit.
    """

    def __init__(self, rate: int, channels: int, options: Options, full_scale: float | None = None) -> None:
        check_layout(rate, channels)
        self._rate, self._channels, self._options = int(rate), channels, options
        self.remarks: list[str] = []
        self._guards: list[Limiter] = []
        self._input = Backlog(no_samples(channels))
        start, end = options.preview or (0, math.inf)
        origin = max(math.floor(start - _LEAD_IN), 0)
        self._heard = Crop(channels, origin * self._rate, (end + _LEAD_OUT) * rate)
        self._shown = [Crop(channels, round((start - origin) * rate), (end - origin) * rate) for _ in range(2)]
        self._layout = options.output_layout(self._rate, channels)
        self._ceiling = 10 ** ((_TRUE_PEAK if options.true_peak is None else options.true_peak) / 20)
        self._last = self._last_stage(full_scale)
        if self._last or options.true_peak is not None:
            full_scale = None  # the peaks are dealt with at the end
        self._cleaning = self._cleaner(full_scale, origin)
        converting, limiter = self._converter(), self._last_limiter(full_scale)
        self._finishing = Series(channels, converting, limiter)
        seconds = (self._cleaning.delay + converting.delay) / rate + (limiter.delay if limiter else 0) / self._layout[0]
        self.latency = math.inf if self._last else seconds

    def _cleaner(self, full_scale: float | None, origin: float) -> Stage:
        rate, channels, options = self._rate, self._channels, self._options
        stage: Stage = Denoiser(rate, channels, options, self._remark)
        if options.dehum and options.preset != "paper":
            opening = 0 if options.live else stage.delay // 2
            stage = Series(channels, side_by_side([Dehum(rate, opening, self._remark) for _ in range(channels)]), stage)
        if options.max_reduction is not None:
            stage = Blend(stage, rate, channels, options.depth)
        if options.declip:
            stage = Series(channels, side_by_side([Declip(rate) for _ in range(channels)]), stage)
        if full_scale and (options.depth or options.declip):
            stage = Series(channels, stage, self._guard(rate, channels, full_scale))
        spans = [(start - origin, end - origin) for start, end in options.keep]
        return Blend(stage, rate, channels, spans=spans) if spans else stage

    def _converter(self) -> Stage:
        (rate, channels), chosen = self._layout, self._options.channel
        return Series(
            self._channels,
            OneChannel(chosen and chosen - 1) if channels != self._channels else None,
            Resample(self._rate, channels, rate) if rate != self._rate else None,
        )

    def _last_limiter(self, full_scale: float | None) -> Stage | None:
        if self._options.true_peak is not None and not self._last:
            return Limiter(*self._layout, self._ceiling, true_peak=True)
        # Samples at a new rate may lie nearer to the wave's peaks.
        return self._guard(*self._layout, full_scale) if full_scale and self._layout[0] != self._rate else None

    def _last_stage(self, full_scale: float | None) -> LastStage | None:
        options = self._options
        if options.loudness is not None:
            return Loudness(*self._layout, options.loudness, self._ceiling, self._remark)
        if full_scale and options.declip and options.true_peak is None and not options.live:
            return Headroom(self._layout[1], full_scale, self._remark)
        return None

    def _guard(self, rate: int, channels: int, full_scale: float) -> Stage:
        """Keeps the output from clipping."""
        widths = [1] * channels if self._options.link_channels is False else [channels]
        self._guards += (limiters := [Limiter(rate, width, full_scale) for width in widths])
        return side_by_side(limiters)

    def _remark(self, remark: str) -> None:
        if remark not in self.remarks:
            self.remarks.append(remark)

    @property
    def has_enough(self) -> bool:
        """A preview needs no more input."""
        return self._heard.over

    def process(self, block: Array) -> Blocks:
        if self._options.preview:
            block = self._heard.process(block)
        self._input.add(block)
        return self._finished(self._cleaning.process(block))

    def drain(self) -> Iterator[Blocks]:
        """End the stream, and give out the rest."""
        if (preview := self._options.preview) and self._heard.seen <= round(preview[0] * self._rate):
            raise DenoiseError(f"the preview starts at {preview[0]:g} s, after the recording ends")
        yield self._finished(self._cleaning.flush())
        nothing, rest = no_samples(self._channels), self._finishing.flush()
        if self._last:
            self._last.add(rest)
        for output in self._last.drain() if self._last else [rest]:
            yield Blocks(nothing, nothing, output)
        if (deepest := max((guard.deepest for guard in self._guards), default=0)) > _AUDIBLE_LIMITING:
            self._remark(
                f"peaks were limited by up to {deepest:.1f} dB to fit; --loudness or --subtype FLOAT avoids it"
            )

    def _finished(self, after: Array) -> Blocks:
        before = self._input.take(len(after))
        if self._options.preview:
            before, after = self._shown[0].process(before), self._shown[1].process(after)
        output = self._finishing.process(after)
        if self._last:
            self._last.add(output)
        return Blocks(before, after, output[:0] if self._last else output)
