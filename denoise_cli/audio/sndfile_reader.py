"""Reading through libsndfile, with a check on each way in which it silently loses audio."""

import io
import os
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace

import numpy as np
import soundfile

from ..arrays import Array
from . import mp3, pcm, xiph
from .chunks import Chunk, aiff_chunks
from .formats import Encoding
from .source import Source, truncated

_UNKNOWN_LENGTH = 1 << 62
_MALFORMED = 3  # SF_ERR_MALFORMED_FILE
# How libsndfile's log notes an audio chunk that is longer than the file.
_SHORT_CHUNK = re.compile(r"(?:SSND|data|riff|Data Size) *: *(\d+) \(should be (\d+)\)")


class NotForSndfile(Exception):
    """libsndfile cannot read the file, or not all of it."""

    def __init__(self, reason: str, malformed: bool = False) -> None:
        super().__init__(reason)
        self.malformed = malformed


class _Forward(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after every read of a seekable file, which corrupts MP3."""

    def seekable(self) -> bool:
        return False


def _open(descriptor: int, stack: ExitStack) -> _Forward:
    """Takes over the descriptor."""
    try:
        opened: _Forward = stack.enter_context(_Forward(descriptor))
    except soundfile.LibsndfileError as error:
        raise NotForSndfile(error.error_string.rstrip("."), malformed=error.code == _MALFORMED) from None
    return opened


def _piped(file: io.BufferedReader, start: int, end: int, stack: ExitStack) -> int:
    """The bytes through a pipe, where the MP3 decoder cannot guess their length and stop there."""
    reading, writing = os.pipe()

    def feed() -> None:
        with suppress(OSError), open(writing, "wb") as pipe:
            for at in range(file.seek(start), end, 1 << 16):
                pipe.write(file.read(min(1 << 16, end - at)))

    feeder = threading.Thread(target=feed, daemon=True)
    feeder.start()
    stack.callback(feeder.join)
    return reading


def sndfile_source(file: io.BufferedReader, size: int, stack: ExitStack) -> Source:
    sound = _open(os.open(file.name, os.O_RDONLY | getattr(os, "O_BINARY", 0)), stack)
    container = "WAV" if sound.format == "WAVEX" else sound.format
    encoding = Encoding(sound.samplerate, sound.channels, container, sound.subtype, endian=sound.endian)
    tags, frames, chunks = dict(sound.copy_metadata()), sound.frames, []
    promised = frames if frames < _UNKNOWN_LENGTH else 0
    cut = any(int(said) > int(found) + 8 for said, found in _SHORT_CHUNK.findall(sound.extra_info))
    audio_bytes, nominal, order = 0, 0.0, None
    if container == "AIFF":
        chunks = aiff_chunks(file)
    elif container == "FLAC":
        chunks = xiph.flac_blocks(file, mp3.read_layout(file, size).start)
    elif container == "OGG":
        single, finished, audio_bytes = xiph.survey(file)
        if not single:
            raise NotForSndfile("It holds several Ogg streams")
        identification, comments, *_ = xiph.header_packets(xiph.pages(file))
        chunks, cut, nominal = [Chunk(b"tags", comments)], not finished, xiph.nominal_kbps(identification)
        order = xiph.wav_order(sound.channels)
    elif container == "MP3":
        chunks, start, end, counted = mp3.read_layout(file, size)
        audio_bytes = end - start
        if not counted:
            sound, promised = _open(_piped(file, _next_frame(file, start), end, stack), stack), 0
    if audio_bytes and 0 < frames < _UNKNOWN_LENGTH:
        encoding = replace(encoding, kbps=max(audio_bytes * 8 / 1000 / (frames / sound.samplerate), nominal))

    def decode(block: int) -> Iterator[Array]:
        count, failed = 0, False
        while not failed:
            samples = np.full((block, sound.channels), np.nan, pcm.float_type(sound.subtype))
            try:
                samples = sound.read(out=samples)
            except soundfile.LibsndfileError:
                # The error hides how much was decoded before it.
                samples, failed = samples[: np.count_nonzero(~np.isnan(samples[:, -1]))], True
            if not len(samples):
                break
            count += len(samples)
            yield samples[:, order] if order else samples
        if cut or failed or count < promised:
            source.warnings.append(truncated(count, sound.samplerate))

    source = Source(encoding, decode, promised or None, tags, chunks)
    return source


def _next_frame(file: io.BufferedReader, start: int) -> int:
    """A pipe must begin on an MP3 frame."""
    file.seek(start)
    found = re.search(rb"\xff[\xe2-\xe7\xf2-\xf7\xfa-\xff][\x10-\xeb]", file.read(4096))
    return start + (found.start() if found else 0)
