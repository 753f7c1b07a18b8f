"""Reading WAV, RF64 and raw PCM front to back, so that files and pipes take the same path.

libsndfile believes a header: it gives no audio when a recorder left the size at 0, and stops a pipe at 4 GiB.
"""

import io
import math
import struct
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import IO, NamedTuple

import soundfile

from ..arrays import Array
from ..errors import DenoiseError
from . import pcm
from .chunks import Chunk, is_header, packed, read_chunks
from .formats import Encoding
from .source import Source, truncated

EXTENSIBLE = 0xFFFE
_SUBTYPES = {
    **{(1, 1): "PCM_U8", (1, 2): "PCM_16", (1, 3): "PCM_24", (1, 4): "PCM_32"},
    **{(3, 4): "FLOAT", (3, 8): "DOUBLE", (6, 1): "ALAW", (7, 1): "ULAW"},
}
# What a writer that cannot seek puts for the size: sox about 2 GiB, ffmpeg 4 GiB.
_PLACEHOLDERS = (range(0x7FFFE000, 0x80000001), range(0xFFFFFF00, 1 << 32), range((1 << 63) - 256, 1 << 64))
_UNFINISHED = "its header was never finished; the audio was read to the end of the file"


class Header(NamedTuple):
    encoding: Encoding | None  # None for a compressed WAV
    wav_format: bytes
    size: int
    chunks: list[Chunk]


def is_wav(start: bytes) -> bool:
    return start[:4] in (b"RIFF", b"RF64", b"BW64") and start[8:12] == b"WAVE"


def subtype_of(wav_format: bytes) -> str | None:
    """The uncompressed sample format that a fmt chunk describes."""
    code, channels, _, _, frame_bytes, depth = struct.unpack("<HHIIHH", wav_format[:16])
    code = int.from_bytes(wav_format[24:26], "little") if code == EXTENSIBLE else code
    subtype = _SUBTYPES.get((code, frame_bytes / (channels or 1)))
    if subtype and not 0 < depth <= 8 * pcm.WIDTHS[subtype]:
        raise DenoiseError("its WAV header is damaged: the sample size and the frame size disagree")
    return subtype


def read_header(stream: IO[bytes], start: bytes) -> Header:
    """Read on from the first 12 bytes to the first sample."""
    chunks: list[Chunk] = []
    size = read_chunks(stream, stream.read(8), "<", chunks, until=b"data")
    named = dict(chunks)
    if size is None or len(wav_format := named.get(b"fmt ", b"")) < 16:
        raise DenoiseError("its WAV header is damaged or cut short")
    if size == 0xFFFFFFFF and len(named.get(b"ds64", b"")) >= 16:
        size = int.from_bytes(named[b"ds64"][8:16], "little")
    (channels, rate), subtype = struct.unpack("<HI", wav_format[2:8]), subtype_of(wav_format)
    encoding = Encoding(rate, channels, "WAV" if start[:4] == b"RIFF" else "RF64", subtype) if subtype else None
    return Header(encoding, wav_format, size, chunks)


def _samples(
    stream: io.BufferedReader, encoding: Encoding, block: int, size: float, spare: bytes = b""
) -> Generator[Array, None, tuple[int, bytes]]:
    """Up to `size` more bytes, passed on as they arrive. Returns the bytes read, and a last part of a frame."""
    frame_bytes, count = encoding.channels * pcm.WIDTHS[encoding.subtype], 0
    read = stream.read if stream.seekable() else stream.read1
    while True:
        arrived = read(int(min(block * frame_bytes, size - count)))
        count, content = count + len(arrived), spare + arrived
        whole = len(content) - len(content) % frame_bytes
        spare = content[whole:]
        if whole:
            yield pcm.decode(content[:whole], encoding.subtype).reshape(-1, encoding.channels)
        if not arrived:
            return count, spare


def raw_source(stream: io.BufferedReader, encoding: Encoding) -> Source:
    def decode(block: int) -> Iterator[Array]:
        if (yield from _samples(stream, encoding, block, math.inf))[1]:
            source.warnings.append("the raw audio ends in the middle of a sample; check --raw")

    source = Source(encoding, decode)
    return source


def read_trailer(stream: io.BufferedReader, header: Header) -> bytes:
    """Read the chunks after the audio. Returns the first bytes of more audio, if that follows instead."""
    ahead = stream.read(8)
    padded = ahead[1:] + stream.read(1) if header.size % 2 and not is_header(ahead) else ahead
    if (padded[:3] in (b"TAG", b"ID3") and padded[3:4] != b" ") or padded == b"APETAGEX" or len(padded) < 8:
        return b""  # taggers append these without a chunk around them
    # Samples can spell a name, but hardly a small size as well.
    if (is_header(padded) and padded[7] < 4) or padded[:4] == b"RIFF":
        read_chunks(stream, padded, "<", header.chunks)
        return b""
    return ahead if padded is ahead else ahead[:1] + padded


def wav_source(stream: io.BufferedReader, header: Header, file_size: int | None) -> Source:
    """The audio of an uncompressed WAV. A pipe has no `file_size`."""
    assert header.encoding
    encoding, size = header.encoding, header.size
    frame_bytes = encoding.channels * pcm.WIDTHS[encoding.subtype]
    endless = any(size in span for span in _PLACEHOLDERS) or (size == 0 and file_size is None)

    def decode(block: int) -> Iterator[Array]:
        count, spare = yield from _samples(stream, encoding, block, math.inf if endless else size)
        if not endless and count < size:
            source.warnings.append(truncated(count // frame_bytes, encoding.rate))
        elif not endless and (more := read_trailer(stream, header)):
            source.warnings.append(_UNFINISHED)
            yield from _samples(stream, encoding, block, math.inf, spare + more)
        elif endless and file_size:
            source.warnings.append(_UNFINISHED)

    source = Source(encoding, decode, chunks=header.chunks, wav_format=header.wav_format)
    if file_size:
        source.frames, start = file_size // frame_bytes, stream.tell()
        if start + size < file_size:  # other containers need the tags before the audio
            stream.seek(size, 1)
            read_trailer(stream, ahead := header._replace(chunks=[]))
            source.tags.update(_text_tags(ahead))
            stream.seek(start)
    source.tags.update(_text_tags(header))
    return source


def _text_tags(header: Header) -> dict[str, str]:
    lists = [chunk for chunk in header.chunks if chunk.name == b"LIST" and chunk.content[:4] == b"INFO"]
    if lists:
        body = b"WAVE" + packed([Chunk(b"fmt ", header.wav_format), *lists, Chunk(b"data", bytes(8))])
        with (
            suppress(soundfile.SoundFileError),
            soundfile.SoundFile(io.BytesIO(packed([Chunk(b"RIFF", body)]))) as file,
        ):
            return dict(file.copy_metadata())
    return {}
