"""Denoising the microphones of one recording, to a mix or to a track each."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from ..arrays import Array
from ..audio.reader import STANDARD_STREAM, open_audio
from ..audio.source import Source
from ..errors import about
from ..paths.safe_write import all_or_none, check_target
from ..pipeline.multitrack import Microphone, TrackFinisher, check_count, find_bleed, finished_mix, mixed
from ..pipeline.order import with_length
from ..pipeline.spool import Spool
from ..plots import Spectrogram, save, spectrogram_figure
from ..spans import from_start, merged
from ..stages.base import Findings, Signal
from .flow import Sinks, on_threads, signal_of
from .job import Job
from .noise import noise_in_range
from .options import JobOptions
from .outputs import open_outputs
from .removed import note_on
from .result import Result
from .run import failures_in, open_tracks
from .triage import NO_SPEECH, Triage


@dataclass
class _Track:
    name: str  # in messages
    source: Source  # its whole input
    channel: int | None  # of that, from 0; None for all
    microphone: Microphone


def count_microphones(path: Path, options: JobOptions) -> int:
    """Those of a single input: its audio tracks if it has several, or else its channels."""
    with ExitStack() as stack:
        return len(_open([path], options, stack))


def run_multitrack(
    paths: Sequence[Path], jobs: Sequence[Job], options: JobOptions, show: Callable[[float, float], object]
) -> list[Result]:
    """One job is the mix, and more are a track each. They succeed or fail together, and the first says why."""
    results, began = [Result(str(job.input), str(job.output.path)) for job in jobs], time.perf_counter()
    written = [path for job in jobs for path in job.written()]
    wanted = [path for path in written if not (options.skip_existing and os.path.isfile(path))]
    with failures_in(results[0]), about(paths[0]):
        for path in set(wanted) - {STANDARD_STREAM}:
            check_target(path, options.overwrite)
        if wanted:
            with all_or_none(), ExitStack() as stack:
                _Recording(_open(paths, options, stack), options, wanted, show).write(jobs, results)
    for job, result in zip(jobs, results, strict=True):
        result.elapsed_seconds = round(time.perf_counter() - began, 6)
        if results[0].error:
            result.status, result.error = "failed", result.error or f"{job.output.path} was not written either"
        elif not set(job.written()) & set(wanted):
            result.status = "skipped"
    return results


def _open(paths: Sequence[Path], options: JobOptions, stack: ExitStack) -> list[_Track]:
    def track(name: str, source: Source, channel: int | None = None) -> _Track:
        signal = Signal(source.rate, source.channels if channel is None else 1)
        return _Track(name, source, channel, Microphone(signal))

    if paths[1:]:
        number = min(options.tracks, default=None)
        tracks = [track(str(path), stack.enter_context(open_audio(path, options.raw, number))) for path in paths]
    elif (sources := open_tracks(paths[0], options, stack))[1:]:
        tracks = [track(f"track {source.track}", source) for source in sources]
    else:
        tracks = [track(f"channel {at + 1}", sources[0], at) for at in range(sources[0].channels)]
    with about(paths[0]):
        check_count(len(tracks))
    return tracks


class _Recording:
    def __init__(
        self, tracks: list[_Track], options: JobOptions, wanted: list[Path], show: Callable[[float, float], object]
    ) -> None:
        self._tracks, self._options, self._wanted, self._show = tracks, options, wanted, show
        self._microphones, self._done = [track.microphone for track in tracks], 0.0

    def write(self, jobs: Sequence[Job], results: Sequence[Result]) -> None:
        self._options = replace(self._options, one_channel=len(jobs) == 1 or self._tracks[0].channel is not None)
        # The outputs are opened first, so that one that cannot be written is known before the work.
        with about(jobs[0].input), ExitStack() as stack:
            sources = [track.source for track in self._tracks] if jobs[1:] else [self._source_of_mix()]
            opened = [self._open_outputs(job, source, stack) for job, source in zip(jobs, sources, strict=True)]
            self._read()
            _exhaust(find_bleed(self._microphones))
            if jobs[1:]:
                self._write_tracks(opened, results)
            else:
                self._write_mix(sources[0], opened[0], results[0])
        for job, sinks in zip(jobs, opened, strict=True):
            if job.plot and sinks.pictures:
                panels = dict(zip(("before", "after"), sinks.pictures, strict=True))
                save(spectrogram_figure(panels), job.plot, self._options.overwrite, job.inputs)
        for number, track in enumerate(self._tracks):
            result, name = (results[number], "") if jobs[1:] else (results[0], f"{track.name}: ")
            result.warnings += [(name if track.channel is None else "") + text for text in track.source.warnings]
            result.warnings = list(dict.fromkeys(result.warnings))
            result.missing_seconds = max(result.missing_seconds, round(track.source.missing_seconds, 6))

    def _source_of_mix(self) -> Source:
        """The first input with the highest rate gives the mix its tags, and its picture if it has one."""
        sources = [track.source for track in self._tracks]
        best = max(sources, key=lambda each: each.rate)
        lengths = [each.frames * best.rate // each.rate for each in sources if each.frames]
        return replace(best, frames=max(lengths) if len(lengths) == len(sources) else None)

    def _open_outputs(self, job: Job, source: Source, stack: ExitStack) -> Sinks:
        (sinks,) = open_outputs(job, self._wanted, [source], self._options, stack)
        count, channels = 2 if job.plot in self._wanted else 0, self._options.channels_of(source)
        return replace(sinks, pictures=tuple(Spectrogram(source.rate, channels) for _ in range(count)))

    def _signal(self, source: Source, sinks: Sinks) -> Signal:
        signal = signal_of(source, sinks.encoding, excerpt=self._options.sound.preview is not None)
        return replace(signal, channels=1, layout=0) if self._options.one_channel else signal

    def _read(self) -> None:
        if self._tracks[0].channel is not None:
            for block in self._tracks[0].source.blocks():
                for microphone, column in zip(self._microphones, block.T, strict=True):
                    microphone.add(column[:, None])
            return
        for track in self._tracks:
            with about(track.name):
                for block in track.source.blocks():
                    track.microphone.add(block)

    def _clean(self, track: _Track, compare: Callable[[Array, Array], object], result: Result, padded: bool) -> None:
        microphone, rate = track.microphone, track.microphone.signal.rate
        lengths = [each.length / each.signal.rate for each in self._microphones]
        sound = with_length(self._options.sound, lambda: max(lengths))
        if span := self._options.noise_range:
            noise = noise_in_range(microphone.heard.blocks(), microphone.signal, from_start(span, lambda: max(lengths)))
            sound = replace(sound, noise=noise)
        triage = Triage(rate, microphone.signal.channels, sound, microphone.findings.music_spans)

        def watch(before: Array, after: Array) -> None:
            compare(before, after)
            triage.add(before, after)
            self._done += len(after) / rate
            self._show(min(self._done, sum(lengths)), sum(lengths))

        with on_threads(sound, self._options.threads) as sound:
            _exhaust(microphone.clean(sound, watch, max(lengths) if padded and sound.preview else 0))
        if not sound.dry:  # or the room would count as noise
            result.estimated_snr, result.speech_share = triage.estimates()
        triage.report(result)
        if microphone.shares_sound and result.removed_spans:  # they may be another speaker's turns
            result.notes.remove(note_on([(start, end) for start, end in result.removed_spans]))
            result.removed_spans = []
        if not microphone.has_speaker and NO_SPEECH in result.notes:
            result.notes.remove(NO_SPEECH)
        result.audio_seconds = triage.samples_heard / rate
        result.music_spans = merged(microphone.findings.music_spans)

    def _write_tracks(self, opened: Sequence[Sinks], results: Sequence[Result]) -> None:
        for track, sinks, result in zip(self._tracks, opened, results, strict=True):
            track.microphone.signal = self._signal(track.source, sinks)
            self._clean(track, sinks.compare, result, padded=False)
        finisher = TrackFinisher(self._microphones, self._options.sound)
        _exhaust(finisher.measure())
        for track, sinks, result in zip(self._tracks, opened, results, strict=True):
            _pour(finisher.finished(track.microphone), sinks)
            _tell(result, track.microphone.findings, "" if track.channel is None else f"{track.name}: ")
        _tell(results[0], finisher.findings, "the mix: ")

    def _write_mix(self, source: Source, sinks: Sinks, result: Result) -> None:
        """The figures are those of the first microphone."""
        compared = bool(sinks.residual or sinks.original or sinks.pictures)
        befores, afters = ([Spool(each.signal.channels) for each in self._microphones] for _ in range(2))
        for track, before, after in zip(self._tracks, befores, afters, strict=True):

            def keep(*blocks: Array, spools: tuple[Spool, Spool] = (before, after)) -> None:
                for spool, block in zip(spools, blocks, strict=True) if compared else ():
                    spool.add(block)

            self._clean(track, keep, own := Result(result.input, result.output), padded=True)
            _tell(own, track.microphone.findings, "")
            result.notes += [f"{track.name}: {text}" for text in own.notes]
            result.warnings += [f"{track.name}: {text}" for text in own.warnings]
            result.audio_seconds = max(result.audio_seconds, own.audio_seconds)
            result.music_spans = merged([*result.music_spans, *own.music_spans])
            if track is self._tracks[0]:
                result.estimated_snr, result.removed_db = own.estimated_snr, own.removed_db
                result.speech_share = own.speech_share
            result.removed_spans = merged([*result.removed_spans, *own.removed_spans])
        for pair in zip(mixed(self._microphones, befores), mixed(self._microphones, afters), strict=True):
            sinks.compare(*pair)
        findings = Findings()
        _pour(finished_mix(self._microphones, self._signal(source, sinks), self._options.sound, findings), sinks)
        _tell(result, findings, "")


def _exhaust(work: Iterator[Array]) -> None:
    for _ in work:
        pass


def _pour(blocks: Iterable[Array], sinks: Sinks) -> None:
    for block in blocks if sinks.output else ():
        if sinks.output and len(block):
            sinks.output(block)


def _tell(result: Result, findings: Findings, name: str) -> None:
    result.notes += [name + text for text in findings.notes]
    result.warnings += [name + text for text in findings.warnings]
