"""Writing uncompressed WAV and raw PCM, to a file or a pipe. A file becomes RF64 past 4 GiB."""

import io
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

import soundfile

from ..arrays import Array
from . import pcm
from .chunks import Chunk, lasting, packed
from .formats import Encoding
from .source import Source
from .wav_reader import EXTENSIBLE, read_header, subtype_of

RIFF_LIMIT = 0xFFFFFFFF  # also the size that means "unknown" to ffmpeg and sox


@contextmanager
def raw_writer(file: IO[bytes], encoding: Encoding) -> Iterator[Callable[[Array], int]]:
    def write(samples: Array) -> int:
        content, clipped = pcm.encode(samples, encoding.subtype)
        file.write(content)
        file.flush()
        return clipped

    yield write


def _described(encoding: Encoding, source: Source, tags: dict[str, str]) -> list[Chunk]:
    """The fmt chunk, with the source's channel layout, and the tags as a chunk."""
    if source.wav_format and subtype_of(source.wav_format) == encoding.subtype and not tags:
        return [Chunk(b"fmt ", source.wav_format)]
    has_layout = source.wav_format[:2] == struct.pack("<H", EXTENSIBLE) and len(source.wav_format) >= 24
    empty = io.BytesIO()
    container = "WAVEX" if has_layout or encoding.channels > 2 else "WAV"
    with soundfile.SoundFile(empty, "w", encoding.rate, encoding.channels, encoding.subtype, format=container) as file:
        for name, text in tags.items():
            setattr(file, name, text)
        file.buffer_write(bytes(2 * encoding.channels), "int16")  # makes libsndfile put the tags before the audio
    empty.seek(0)
    header = read_header(empty, empty.read(12))
    made = header.wav_format
    return [
        Chunk(b"fmt ", made[:20] + source.wav_format[20:24] + made[24:] if has_layout else made),
        *lasting(header.chunks),
    ]


@contextmanager
def wav_writer(file: IO[bytes], encoding: Encoding, source: Source, piped: bool) -> Iterator[Callable[[Array], int]]:
    own_chunks = source.chunks if source.encoding.container in ("WAV", "RF64") else []
    described = _described(encoding, source, {} if own_chunks else source.tags)
    early, early_count = lasting(own_chunks), len(own_chunks)
    frame_bytes = encoding.channels * pcm.WIDTHS[encoding.subtype]
    # Most files get the plain 44-byte header, which naive readers count on.
    may_grow = encoding.container == "RF64" or source.frames is None or source.frames * frame_bytes > RIFF_LIMIT // 8

    def header(size: int, audio: int, large: bool) -> bytes:
        frames = audio // frame_bytes
        sizes = Chunk(b"ds64", struct.pack("<QQQI", size, audio, frames, 0)) if large else Chunk(b"JUNK", bytes(28))
        counted = Chunk(b"fact", struct.pack("<I", min(frames, RIFF_LIMIT)))
        chunks = [sizes] * (may_grow and not piped) + described[:1]
        chunks += [counted] * (not piped and not encoding.subtype.startswith("PCM")) + described[1:] + early
        size, audio = (0xFFFFFFFF, 0xFFFFFFFF) if large or piped else (size, audio)
        opening = struct.pack("<4sI4s", b"RF64" if large else b"RIFF", size, b"WAVE")
        return opening + packed(chunks) + struct.pack("<4sI", b"data", audio)

    start = file.write(header(0, 0, large=False))
    with raw_writer(file, encoding) as write:
        yield write
    if not piped:
        audio = file.tell() - start
        file.write(bytes(audio % 2) + packed(lasting(own_chunks[early_count:])))
        size = file.tell() - 8
        file.seek(0)
        file.write(header(size, audio, large=encoding.container == "RF64" or size > RIFF_LIMIT))
