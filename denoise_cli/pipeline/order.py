"""The stages of a recording, in the order that they run. A new stage is a line here."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ..arrays import Array
from ..denoiser.stage import Denoiser
from ..errors import UsageError
from ..options import Options
from ..spans import counts_from_end, from_start
from ..stages.base import Findings, Signal
from ..stages.blend import Blend
from ..stages.channels import OneChannel
from ..stages.crop import Crop
from ..stages.declip import Declip
from ..stages.dehum import Dehum
from ..stages.each_channel import each_channel
from ..stages.guard import Guard
from ..stages.headroom import Headroom
from ..stages.keep import Keep
from ..stages.level import Level
from ..stages.limiter import Limiter
from ..stages.loudness import Loudness
from ..stages.make_up import MakeUp
from ..stages.mixdown import Mixdown
from ..stages.music.bed import KeepBed
from ..stages.music.stage import KeepMusic
from ..stages.resample import Resample
from ..stages.speech_check import SpeechCheck
from ..stages.subtract import Subtract
from ..stages.watch import Watch, Watcher
from .rehearsal import rehearse
from .runner import Runner

# Seconds around a preview that the method hears, so that it sounds as it would in the whole.
_BEFORE_PREVIEW, _AFTER_PREVIEW = 6, 2


class OwnMicrophone(NamedTuple):
    """What is known beforehand of one track of several."""

    bleed: Callable[[int], Array]  # gives so many further samples of the other speakers in it
    loudness: float | None  # of the rest, in LUFS


def build_pipeline(signal: Signal, options: Options, findings: Findings, watcher: Watcher | None = None) -> Runner:
    """`watcher` sees the audio before and after cleaning, at the input's rate, channels and level."""
    if options.live:
        rehearse(_built, signal, options)
    return _built(signal, options, findings, watcher)


def _built(signal: Signal, options: Options, findings: Findings, watcher: Watcher | None = None) -> Runner:
    pipeline = Runner(signal)
    add_cleaning(pipeline, options, findings, watcher)
    add_finishing(pipeline, options, findings)
    return pipeline


def with_length(options: Options, seconds: Callable[[], float]) -> Options:
    """The options for one recording, with the spans that count from its end made to count from its start."""
    if not any(map(counts_from_end, [options.preview, *options.keep])):
        return options
    preview = options.preview and from_start(options.preview, seconds)
    return replace(options, preview=preview, keep=[from_start(span, seconds) for span in options.keep])


def _no_length() -> float:
    raise UsageError("a span cannot count from the end of a stream, whose length is not known")


def add_cleaning(
    pipeline: Runner,
    options: Options,
    findings: Findings,
    watcher: Watcher | None = None,
    own: OwnMicrophone | None = None,
) -> None:
    """The repairs and the method. What these take away is the residual, which the watcher sees."""
    options = with_length(options, _no_length)
    method = options.build_method(pipeline.output.rate)
    start, end = options.preview or (0, math.inf)
    origin = max(math.floor(start - _BEFORE_PREVIEW), 0)  # the second of the recording at which the stages begin
    shown = (start - origin, end - origin) if options.preview else None
    makes_up, linked = options.dry and options.depth, options.link_channels is not False

    if shown:
        pipeline.add(Crop, (origin, end + _AFTER_PREVIEW))
    original = pipeline.mark()
    if options.declip:
        pipeline.add(each_channel, Declip)
    declipped = without_bleed = pipeline.mark()
    if own:
        pipeline.add(Subtract, own.bleed, origin)
        without_bleed = pipeline.mark()
    if options.depth and options.dehum and options.preset != "paper":
        pipeline.add(each_channel, Dehum, 0 if options.live else method.latency // 2, findings, options.hum)
    if options.depth:
        pipeline.add(Denoiser, method, options, findings)
    speech = None
    if options.depth and options.music_mode != "remove":
        with_bed = options.music_mode == "keep"
        music = pipeline.compare(without_bleed, KeepMusic, with_bed, origin, findings, options.preview)
        if with_bed:
            speech = pipeline.mark()
            pipeline.compare(without_bleed, KeepBed, music.detector.reader())
    if options.depth < 1:
        pipeline.compare(declipped, Blend, options.depth)
    if (options.depth or options.declip) and not makes_up and _needs_guard(pipeline.output, options):
        pipeline.add(Guard, linked, findings)
    if options.keep:
        kept = [(first - origin, last - origin) for first, last in options.keep]
        pipeline.compare(original, Keep, kept, None if shown else findings)
    if options.loudness is not None and options.depth:
        pipeline.compare(original, SpeechCheck, options.depth, findings, shown)
    if watcher:
        pipeline.compare(original, Watch, watcher, shown)
    if makes_up:
        pipeline.compare(without_bleed, MakeUp, linked, options.keep, findings.music_spans, origin)
        if _needs_guard(pipeline.output, options):
            pipeline.add(Guard, linked, findings)
    if options.level:  # a finishing step, which stands here to hear the speech without its bed, and around a preview
        untouched, usual = (findings.music_spans, options.keep), own.loudness if own else None
        pipeline.compare(speech or pipeline.mark(), Level, untouched, origin, usual)
    if shown:
        pipeline.add(Crop, shown, if_missed=f"the preview starts at {start:g} s, after the recording ends")


def add_finishing(pipeline: Runner, options: Options, findings: Findings) -> None:
    """The channels, rate and level that were asked for."""
    rate, channels = options.output_shape(pipeline.output.rate, pipeline.output.channels)

    if options.channel and channels != pipeline.output.channels:
        pipeline.add(OneChannel, options.channel)
    elif channels != pipeline.output.channels:
        pipeline.add(Mixdown, findings)
    if resampled := rate != pipeline.output.rate:  # samples at a new rate may lie nearer to the wave's peaks
        pipeline.add(Resample, rate)
    if (resampled or options.level or options.multitrack) and _needs_guard(pipeline.output, options):
        pipeline.add(Guard, options.link_channels is not False, findings)
    if options.loudness is not None or (options.true_peak is not None and pipeline.output.through_codec):
        pipeline.add(Loudness, options.loudness, options.ceiling, findings)
    elif options.true_peak is not None:
        pipeline.add(Limiter, options.ceiling, true_peak=True)
    elif _needs_headroom(pipeline.output, options):
        pipeline.add(Headroom, findings)


def _needs_headroom(signal: Signal, options: Options) -> bool:
    return signal.full_scale is not None and options.declip and not options.live


def _needs_guard(signal: Signal, options: Options) -> bool:
    """The output could clip, and no stage at the end deals with its peaks."""
    set_at_the_end = options.loudness is not None or options.true_peak is not None or _needs_headroom(signal, options)
    return signal.full_scale is not None and not set_at_the_end
