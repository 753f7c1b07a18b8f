"""One track's way from its reader, through the pipeline, to its writers."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from ..arrays import Array
from ..audio.formats import LOSSY, Encoding
from ..audio.pcm import bits
from ..audio.source import Source, Track
from ..audio.trial import through_codec
from ..options import Options
from ..pipeline.order import add_cleaning, build_pipeline
from ..pipeline.runner import Runner
from ..plots import Spectrogram
from ..spans import merged
from ..stages.base import Findings, Signal
from .options import JobOptions
from .result import Result
from .triage import Triage

_FILE_BLOCK = 1 << 18  # frames; each block costs the same in Python, and threads hand the GIL over at every kernel


@dataclass(frozen=True)
class Sinks:
    """Where the blocks go; each may be left out."""

    encoding: Encoding  # the output's
    output: Callable[[Array], None] | None = None
    residual: Callable[[Array], None] | None = None
    original: Callable[[Array], None] | None = None  # the input, for a preview
    pictures: tuple[Spectrogram, ...] = ()  # before and after

    def compare(self, before: Array, after: Array) -> None:
        if self.original:
            self.original(before)
        if self.residual:
            self.residual(before - after)
        for picture, block in zip(self.pictures, (before, after), strict=False):
            picture.add(block)


def signal_of(source: Source, stored_as: Encoding, excerpt: bool = False) -> Signal:
    full_scale = None if stored_as.holds_overs else 1 - 2.0 ** (1 - (stored_as.depth or bits(stored_as.subtype)))
    codec = partial(through_codec, Track(source, stored_as, excerpt)) if stored_as.subtype in LOSSY else None
    return Signal(source.rate, source.channels, source.encoding.layout, full_scale, codec)


@contextmanager
def on_threads(sound: Options, threads: int) -> Iterator[Options]:
    with ThreadPoolExecutor(threads) as pool:
        yield replace(sound, spread=pool.map, ahead=threads) if threads > 1 else sound


def denoise_track(
    source: Source, options: JobOptions, sinks: Sinks, result: Result, advance: Callable[[float], object]
) -> bool:
    """Return whether --skip-clean applies. `advance` hears each further share that is done, and may raise to stop."""
    threads = options.threads if source.frames else 1  # a pipe's reader must not wait for work in the background
    blocks = source.blocks(_FILE_BLOCK) if source.frames else source.blocks()
    findings = Findings()
    triage = Triage(source.rate, source.channels, options.sound, findings.music_spans)

    def watch(before: Array, after: Array) -> None:
        sinks.compare(before, after)
        triage.add(before, after)

    with on_threads(options.sound, threads) as sound:
        told = 0
        signal = signal_of(source, sinks.encoding, excerpt=sound.preview is not None)
        undried = _Undried(signal, sound) if sound.dry and options.wants_snr else None
        for block in build_pipeline(signal, sound, findings, watch).run(undried.hearing(blocks) if undried else blocks):
            if sinks.output and len(block):
                sinks.output(block)
            advance((triage.samples_heard - told) / source.frames if source.frames else 0)
            told = triage.samples_heard
        snr, speech_share = undried.estimates() if undried else triage.estimates()
    if sound.dry and not undried:
        snr = speech_share = None
    result.notes += findings.notes
    result.music_spans = merged([*result.music_spans, *findings.music_spans])
    for warning in findings.warnings:
        source.warn(warning)
    if result.removed_db is None:  # the figures are those of a file's first track
        result.estimated_snr, result.speech_share = snr, speech_share
    triage.report(result)
    result.audio_seconds += triage.samples_heard / source.rate
    clean = options.skip_clean is not None and snr is not None and snr >= options.skip_clean
    return clean and not (sound.declip and triage.was_clipped())


class _Undried:
    """Drying removes the room with the noise, so only a second pass that keeps the room can tell the two apart."""

    def __init__(self, signal: Signal, sound: Options) -> None:
        sound, findings = replace(sound, dereverb=False, dereverb_amount=None), Findings()
        triage = Triage(signal.rate, signal.channels, sound, findings.music_spans)
        self._pipeline, self._triage = Runner(signal), triage
        add_cleaning(self._pipeline, sound, findings, triage.add)

    def hearing(self, blocks: Iterable[Array]) -> Iterator[Array]:
        for block in blocks:
            self._pipeline.process(block)
            yield block

    def estimates(self) -> tuple[float | None, float | None]:
        for _ in self._pipeline.drain():
            pass
        return self._triage.estimates()
