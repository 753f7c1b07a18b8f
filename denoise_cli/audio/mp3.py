"""What libsndfile gets wrong about MP3: its tags, and its length without a true Xing header."""

from collections.abc import Mapping
from typing import IO, NamedTuple

from .chunks import Chunk, read_metadata

_TEXT_FRAMES = {
    **{"title": b"TIT2", "artist": b"TPE1", "album": b"TALB", "date": b"TDRC", "genre": b"TCON"},
    **{"tracknumber": b"TRCK", "copyright": b"TCOP", "software": b"TSSE", "comment": b"COMM"},
}
_MPEG1_KBPS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG2_KBPS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)


class Layout(NamedTuple):
    chunks: list[Chunk]  # "head" is the ID3v2 tag, and "tail" the APE and ID3v1 tags
    start: int
    end: int
    counted: bool  # a Xing header gives the length of all the audio


def read_layout(file: IO[bytes], size: int) -> Layout:
    start = 0
    while file.seek(start) < size and (header := file.read(10))[:3] == b"ID3" and len(header) == 10:
        length = sum((byte & 0x7F) << shift for byte, shift in zip(header[6:], (21, 14, 7, 0), strict=True))
        start += 10 + length + (10 if header[5] & 0x10 else 0)
    file.seek(max(size - 160, 0))
    last, end = file.read().rjust(160), size
    end -= 128 if last[32:35] == b"TAG" else 0
    if (footer := last[:32] if end < size else last[-32:])[:8] == b"APETAGEX":
        end = max(end - int.from_bytes(footer[12:16], "little") - (32 if footer[23] & 0x80 else 0), start)
    file.seek(0)
    head, first = read_metadata(file, start), file.read(64)
    file.seek(end)
    chunks = [Chunk(b"head", head), Chunk(b"tail", read_metadata(file, max(size - end, 0)))]
    at = max(first.find(b"Xing"), first.find(b"Info"))
    if not 0 < at <= 48 or not first[at + 7] & 1:
        return Layout(chunks, start, end, counted=False)
    if first[at + 7] & 2 and int.from_bytes(first[at + 12 : at + 16], "big") < end - start - 4096:
        # Files joined with cat: the header counts only the first. The decoder finds the frame after it.
        return Layout(chunks, start + at + 4, end, counted=False)
    return Layout(chunks, start, end, counted=True)


def id3_tag(tags: Mapping[str, str]) -> bytes:
    """An ID3v2.4 tag in UTF-8."""

    def sized(content: bytes) -> bytes:
        return bytes(len(content) >> shift & 0x7F for shift in (21, 14, 7, 0))

    frames = b""
    for name in sorted(tags.keys() & _TEXT_FRAMES.keys()):
        content = b"\3" + (b"XXX\0" if name == "comment" else b"") + tags[name].encode()
        frames += _TEXT_FRAMES[name] + sized(content) + b"\0\0" + content
    return b"ID3\4\0\0" + sized(frames) + frames if frames else b""


def compression_level(rate: int, kbps: float) -> float:
    """libsndfile's setting for the lowest constant bitrate that reaches `kbps`."""
    table = _MPEG1_KBPS if rate >= 32000 else _MPEG2_KBPS if rate >= 16000 else _MPEG2_KBPS[:8]
    # The header that removes the codec's delay needs a frame of about 200 bytes.
    needed = max(kbps * 0.99, 200 * 8 * rate / (1152 if rate >= 32000 else 576) / 1000)
    chosen = next((each for each in table if each >= needed), table[-1])
    return max(table[-1] - chosen - 0.5, 0) / (table[-1] - table[0])
