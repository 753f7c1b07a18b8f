"""Decoding a track whole: past damage, across changes of format, and with its gaps as silence."""

import math
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard, Stream

from ...arrays import Array
from ...errors import DenoiseError
from .. import id3, pcm
from ..source import Source
from .probe import opened

Timed = tuple[float | None, float, av.AudioFrame]  # timestamp, seconds, frame

_GAP, _OGG_GAP = 0.008, 0.05  # seconds; Ogg times only its pages, so jitter looks like a lasting step
_NEW_CLOCK = 10  # seconds; in a broadcast stream, as ffmpeg has it
_ROUGH_LENGTH = 0.25  # seconds by which a container's length may honestly differ from its audio's
_RETRIES = 100
_EXACT_LENGTH = ("flac", "mp3", "wv", "ape", "tta", "caf")


class Part(NamedTuple):
    """A file, or one of the recordings that are chained in it."""

    path: Path
    span: tuple[int, int] | None
    place: int | None  # the index of its stream, or None for the first audio
    demuxer: str | None = None
    counted: bool = True  # the length that it states is no guess

    def opened(self) -> InputContainer:
        return opened(self.path, self.span, self.demuxer)

    def stream(self, container: InputContainer) -> av.AudioStream:
        for stream in container.streams.audio:
            if self.place in (None, stream.index) and stream.codec_context:
                return stream
        raise DenoiseError("its audio cannot be decoded")


def packets(container: InputContainer, *streams: Stream) -> Iterator["av.Packet[Any]"]:
    """The packets of these streams. A demuxer that fails is asked again, since most then find their place."""
    for stream in container.streams:
        stream.discard = Discard.default if stream in streams else Discard.all
    failures = 0
    while failures < _RETRIES:
        try:
            for packet in container.demux(*streams):
                if packet.size:
                    failures = 0
                    yield packet
            return
        except av.FFmpegError:
            failures += 1


@dataclass
class Decoding:
    parts: list[Part]
    picture: float  # when the video starts
    cut: float | None  # the share of an unfinished Ogg file that lies past its last whole page
    short: float = 0.0  # seconds that the container promises after the last frame

    def blocks(self, source: Source, block: int) -> Iterator[Array]:
        count = 0
        for samples in self._samples(source, block):
            for at in range(0, len(samples), block):
                yield samples[at : at + block]
            count += len(samples)
        if self.short or self.cut is not None:
            source.ends_early(count, self.short + (self.cut or 0) * count / source.rate)

    def _samples(self, source: Source, block: int) -> Iterator[Array]:
        run, gaps, position = None, [], 0.0
        for gap, frame in self._placed(source):
            if run and (gap or run.kind != _kind(frame)):
                yield from run.take(last=True)
                run = None
            for left in range(round(gap * source.rate), 0, -block):
                yield np.zeros((min(left, block), source.channels), np.float32)
            gaps += [(position, gap)] if gap and position else []
            position += gap + frame.samples / frame.rate
            run = run or _Run(source, frame)
            if run.add(frame) >= block:
                yield from run.take()
        yield from run.take(last=True) if run else ()
        if gaps:
            source.missing_seconds += (lost := sum(gap for _, gap in gaps))
            where = f"{len(gaps)} places from" if gaps[1:] else "a gap at"
            source.warn(f"{lost:.2f} s of audio are missing, in {where} {gaps[0][0]:.2f} s; silence stands for them")

    def _placed(self, source: Source) -> Iterator[tuple[float, av.AudioFrame]]:
        for part in self.parts:
            with part.opened() as container:
                least = _OGG_GAP if container.format.name == "ogg" else _GAP
                reset = _NEW_CLOCK if container.format.name in ("mpegts", "mpeg") else math.inf
                frames = self._frames(container, part, source)
                yield from source.timeline.follow(frames, self.picture, least, reset)

    def _frames(self, container: InputContainer, part: Part, source: Source) -> Iterator[Timed]:
        stream, demuxer = part.stream(container), container.format.name.split(",")[0]
        codec, tick = stream.codec_context, float(stream.time_base or 0)
        if codec.name == "flac":
            codec.options = {"err_detect": "crccheck+explode"}  # or a damaged frame is decoded as noise
        # These state only the length of their longest stream.
        watched = list(container.streams) if demuxer in ("matroska", "asf") else [stream]
        first = end = reached = lost = 0.0
        tags_end, began = 0, False
        for packet in _then_none(packets(container, *watched)):
            if packet is not None and len(watched) > 1:
                reached = max(reached, float(((packet.pts or 0) + (packet.duration or 0)) * packet.time_base))
                if packet.stream is not stream:
                    continue
            if packet is not None and packet.has_sidedata("skip_samples"):
                _mend_trimming(packet, demuxer, first if began else None)
            try:
                frames = codec.decode(packet)
            except av.FFmpegError:
                if packet is not None and demuxer == "mp3":
                    tags_end = max(tags_end, _tag_end(packet))
                    lost += packet.size * 8 / (stream.bit_rate or math.inf) * ((packet.pos or 0) >= tags_end)
                elif packet is not None:
                    lost += (packet.duration or 0) * tick
                continue
            for frame in frames:
                seconds = frame.samples / frame.rate
                # An MP3 has no timestamps, and FFmpeg's count of its frames takes no notice of a hole's size.
                time = end + lost if demuxer == "mp3" or frame.pts is None else frame.pts * tick
                first, end, lost, began = first if began else time, time + seconds, 0, True
                yield time, seconds, frame
        if demuxer in ("matroska", "asf"):
            short = (container.duration or 0) / av.time_base - max(reached, end)
        else:
            ticks = max(stream.duration or 0, stream.frames if demuxer == "caf" else 0)
            stated = ticks * tick if part.counted and demuxer in (*_EXACT_LENGTH, "mov") else 0
            short = stated - (end - first)
            if demuxer == "mov" and -_ROUGH_LENGTH < short < 0:
                source.timeline.end = first + stated
        self.short = short if short > (0.001 if demuxer in _EXACT_LENGTH else _ROUGH_LENGTH) else 0
        if lost and demuxer not in (*_EXACT_LENGTH, "wav"):  # those can end in a tag or in padding
            self.short = max(self.short, lost)


def _then_none(found: Iterator["av.Packet[Any]"]) -> Iterator["av.Packet[Any] | None"]:
    """None makes a decoder give up what it holds."""
    yield from found
    yield None


def _mend_trimming(packet: "av.Packet[Any]", demuxer: str, first: float | None) -> None:
    """Two faults of FFmpeg's in what it cuts off. `first` is the time of the first frame, once there is one."""
    side, stream = packet.get_sidedata("skip_samples"), packet.stream
    (head, tail), codec = struct.unpack_from("<2I", side), stream.codec_context
    if (demuxer, codec.name) == ("matroska", "opus") and first is None and head and codec.extradata:
        head = int.from_bytes(codec.extradata[10:12], "little")  # older muxers state too little, below 48 kHz
    elif (demuxer, codec.name) == ("ogg", "vorbis") and first and not stream.start_time:
        tail = max(tail - round(first * stream.rate), 0)  # a file of one page is timed late, and so cut short
    side.update(struct.pack("<2I", head, tail) + bytes(side)[8:])
    packet.set_sidedata(side)


def _tag_end(packet: "av.Packet[Any]") -> int:
    """Where the tags end that begin in this packet, between MP3s joined with cat."""
    content, start = bytes(packet), packet.pos or 0
    if found := re.search(rb"ID3[\2-\4]\0", content):
        return start + found.start() + id3.length(content[found.start() :].ljust(10, b"\0"))
    return start + len(content) if content.startswith((b"TAG", b"APETAGEX")) else 0


def _kind(frame: av.AudioFrame) -> tuple[int, av.AudioLayout, str]:
    return frame.rate, frame.layout, frame.format.name


class _Run:
    """Frames of one kind, gathered and converted in bulk."""

    def __init__(self, source: Source, first: av.AudioFrame) -> None:
        self.kind, self._channels, self._frames = _kind(first), source.channels, av.AudioFifo()
        layout: Any = first.layout
        options = {"filter_size": "64"}
        if first.layout.nb_channels != source.channels:
            layout = hex(source.encoding.layout) if source.encoding.layout else f"{source.channels}c"
            options["rematrix_volume"] = str(
                math.sqrt(2) if first.layout.nb_channels == 1 else 1
            )  # mono goes whole to both sides
        if first.layout.nb_channels != source.channels or (
            first.rate != source.rate and source.encoding.subtype != "OPUS"
        ):
            source.warn(f"its parts differ in rate or channels; all were read as {source.channels} at {source.rate} Hz")
        wide = pcm.float_type(source.encoding.subtype) == "float64"
        self._converter = av.AudioResampler("dbl" if wide else "flt", layout, source.rate, options=options, threads=1)

    def add(self, frame: av.AudioFrame) -> int:
        frame.pts = None
        self._frames.write(frame)
        return self._frames.samples

    def take(self, last: bool = False) -> Iterator[Array]:
        gathered = self._frames.read()
        for frame in [gathered] * bool(gathered) + [None] * last:
            for converted in self._converter.resample(frame):
                yield converted.to_ndarray().reshape(-1, self._channels)
