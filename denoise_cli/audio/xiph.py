"""Carrying every tag and picture of a FLAC, Ogg Vorbis or Opus file into its new encoding."""

import shutil
import struct
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple

from ..errors import DenoiseError
from .chunks import Chunk, read_metadata

_STREAM_INFO, _APPLICATION, _COMMENT, _CUES, _PICTURE = (bytes([code]) for code in (0, 2, 4, 5, 6))
_PAGE = struct.Struct("<4sBBqIIIB")
_CONTINUED, _LAST = 1, 4
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def flac_blocks(file: IO[bytes], start: int = 0) -> list[Chunk]:
    """The metadata blocks, each named by its type. Leaves the file at the first audio frame."""
    file.seek(start + 4)
    blocks: list[Chunk] = []
    while len(header := file.read(4)) == 4 and len(blocks) < 10_000:
        blocks.append(Chunk(bytes([header[0] & 0x7F]), read_metadata(file, int.from_bytes(header[1:], "big"), blocks)))
        if header[0] & 0x80:
            break
    return blocks


def copy_flac(encoded: IO[bytes], old_blocks: list[Chunk], target: IO[bytes]) -> None:
    blocks = [block for block in flac_blocks(encoded) if block.name == _STREAM_INFO]
    blocks += [block for block in old_blocks if block.name in (_APPLICATION, _COMMENT, _CUES, _PICTURE)]
    target.write(b"fLaC")
    for number, (kind, content) in enumerate(blocks, 1):
        target.write(
            bytes([kind[0] | (0x80 if number == len(blocks) else 0)]) + len(content).to_bytes(3, "big") + content
        )
    shutil.copyfileobj(encoded, target)


class Page(NamedTuple):
    flags: int
    position: int
    serial: int
    lacing: bytes
    body: bytes

    def packed(self, number: int) -> bytes:
        header = _PAGE.pack(b"OggS", 0, self.flags, self.position, self.serial, number, 0, len(self.lacing))
        page = header + self.lacing + self.body
        # Ogg's checksum is zlib's with the bits of each byte reversed, and no inversions.
        mirrored = zlib.crc32(page.translate(_REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
        return page[:22] + mirrored.to_bytes(4, "big").translate(_REVERSED_BITS) + page[26:]


def pages(file: IO[bytes]) -> Iterator[Page]:
    """Whole pages from the start of the file, until they stop."""
    file.seek(0)
    while len(header := file.read(_PAGE.size)) == _PAGE.size and header[:4] == b"OggS":
        _, _, flags, position, serial, _, _, segments = _PAGE.unpack(header)
        lacing = file.read(segments)
        body = file.read(sum(lacing))
        if len(lacing) == segments and len(body) == sum(lacing):
            yield Page(flags, position, serial, lacing, body)


def header_packets(stream: Iterator[Page]) -> list[bytes]:
    """Identification, comments and, for Vorbis, the codebooks. Audio starts on the next page."""
    packets, pending = [], bytearray()
    for page in stream:
        at = 0
        for size in page.lacing:
            pending += page.body[at : at + size]
            at += size
            if size < 255:
                packets.append(bytes(pending))
                pending.clear()
        if len(packets) >= (2 if packets and packets[0].startswith(b"OpusHead") else 3):
            return packets
    raise DenoiseError("its Ogg headers are damaged")


def nominal_kbps(identification: bytes) -> float:
    """The bitrate that a Vorbis encoder aimed at; 0 for Opus, which does not say."""
    is_vorbis = identification.startswith(b"\1vorbis")
    return int.from_bytes(identification[20:24], "little", signed=True) / 1000 if is_vorbis else 0


def survey(file: IO[bytes]) -> tuple[bool, bool, int]:
    """Whether an Ogg file is one stream, whether that ends properly, and its bytes of audio."""
    starts, finished, size = 0, False, 0
    for page in pages(file):
        starts, finished = starts + (page.flags >> 1 & 1), bool(page.flags & _LAST)
        size += len(page.body) if page.position > 0 else 0
    return starts == 1, finished, size


def copy_ogg(encoded: IO[bytes], comments: bytes, target: IO[bytes]) -> None:
    serial, stream = next(pages(encoded)).serial, pages(encoded)
    identification, _, *codebooks = header_packets(stream)

    def laced(packets: list[bytes], flags: int) -> Iterator[Page]:
        lacing = b"".join(b"\xff" * (len(packet) // 255) + bytes([len(packet) % 255]) for packet in packets)
        body, at = b"".join(packets), 0
        for part in (lacing[first : first + 255] for first in range(0, len(lacing), 255)):
            yield Page(flags, 0 if min(part) < 255 else -1, serial, part, body[at : at + sum(part)])
            at, flags = at + sum(part), _CONTINUED if part[-1] == 255 else 0

    headers = [*laced([identification], 2), *laced([comments, *codebooks], 0)]
    target.writelines(page.packed(number) for number, page in enumerate(headers))
    target.writelines(page.packed(number) for number, page in enumerate(stream, len(headers)))


def wav_order(channels: int) -> list[int]:
    """For each channel in the order of WAV and FLAC, its place in Vorbis and Opus."""
    orders = {3: "021", 5: "02134", 6: "021534", 7: "0216534", 8: "02175634"}
    return [int(place) for place in orders[channels]] if channels in orders else list(range(channels))
