"""The chunks of WAV and AIFF files, and bounded reading of any metadata."""

import struct
from collections.abc import Iterable
from typing import IO, NamedTuple

from ..errors import DenoiseError
from ..limits import MAX_METADATA_BYTES

# These describe the samples or the layout of the old file, and would be false in the new one.
_STALE = frozenset(b"fmt |data|fact|ds64|JUNK|junk|PAD |FLLR|PEAK|levl|ovwf|minf|MD5 |COMM|SSND|FVER".split(b"|"))


class Chunk(NamedTuple):
    name: bytes
    content: bytes


def read_metadata(stream: IO[bytes], size: int, kept: Iterable[Chunk] = ()) -> bytes:
    if size + sum(len(chunk.content) for chunk in kept) > MAX_METADATA_BYTES:
        raise DenoiseError(f"its header is damaged, or holds over {MAX_METADATA_BYTES >> 20} MiB of metadata")
    return stream.read(size)


def is_header(header: bytes) -> bool:
    return len(header) >= 8 and header[:4].strip(b" _").isalnum()


def read_chunks(stream: IO[bytes], header: bytes, order: str, kept: list[Chunk], until: bytes = b"") -> int | None:
    """Add chunks to `kept`, from one whose header was just read. Return the size of `until`, if it comes."""
    while is_header(header):
        name, size = struct.unpack(f"{order}4sI", header)
        if name == until:
            return int(size)
        if name == b"RIFF":
            raise DenoiseError("it is several WAV files joined end to end; join them with sox or ffmpeg instead")
        if len(kept) > 10_000:
            raise DenoiseError("its header is damaged: it has over 10,000 chunks")
        content = read_metadata(stream, size, kept)
        if len(content) == size:
            kept.append(Chunk(name, content))
        header = next_header(stream, size)
    return None


def next_header(stream: IO[bytes], size_before: int) -> bytes:
    """A pad byte should follow a chunk of odd size, but some writers leave it out."""
    header = stream.read(8)
    return header[1:] + stream.read(1) if size_before % 2 and not is_header(header) else header


def packed(chunks: Iterable[Chunk], order: str = "<") -> bytes:
    return b"".join(
        struct.pack(f"{order}4sI", name, len(content)) + content + bytes(len(content) % 2) for name, content in chunks
    )


def lasting(chunks: Iterable[Chunk]) -> list[Chunk]:
    return [chunk for chunk in chunks if chunk.name not in _STALE]


def aiff_chunks(file: IO[bytes]) -> list[Chunk]:
    kept: list[Chunk] = []
    file.seek(12)
    if (size := read_chunks(file, file.read(8), ">", kept, until=b"SSND")) is not None:
        file.seek(size, 1)
        read_chunks(file, next_header(file, size), ">", kept)
    return kept


def append_chunks(file: IO[bytes], chunks: Iterable[Chunk], order: str) -> None:
    """Add to a finished WAV or AIFF file."""
    file.write(bytes(file.seek(0, 2) % 2) + packed(lasting(chunks), order))
    size = file.tell() - 8
    if size > 0xFFFFFFFF:
        raise DenoiseError("the output is past the 4 GiB that its format holds; use --format rf64 --subtype PCM_24")
    file.seek(4)
    file.write(struct.pack(f"{order}I", size))
