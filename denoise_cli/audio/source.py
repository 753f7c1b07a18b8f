"""An open audio track, whatever decodes it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import DenoiseError
from ..limits import MAX_AMPLITUDE, check_layout
from .formats import FORMATS, Encoding
from .mp4.boxes import Box
from .tags.chunks import Chunk
from .tags.labels import Labels
from .timeline import Timeline

_BLOCK_FRAMES, _BLOCK_SAMPLES = 1 << 16, 1 << 19


@dataclass
class Source:
    encoding: Encoding
    decode: Callable[[int], Iterator[Array]]  # blocks of up to that many frames, (frames, channels)
    frames: int | None = None  # an estimate; only decoding gives the true count
    chunks: list[Chunk] = field(default_factory=list)  # all metadata, verbatim, for the same container
    labels: Callable[[], Labels] = Labels  # reads what another container can take
    path: Path | None = None  # of a file that may hold other streams
    track: int = 1
    ambisonic_marker: Box | None = None  # as an MP4 holds it
    tracks: tuple[int, ...] = (1,)  # the numbers of all the file's audio tracks that can be decoded
    timeline: Timeline = field(default_factory=Timeline)
    warnings: list[str] = field(default_factory=list)
    missing_seconds: float = 0.0

    def __post_init__(self) -> None:
        check_layout(self.rate, self.channels)

    @property
    def rate(self) -> int:
        return self.encoding.rate

    @property
    def channels(self) -> int:
        return self.encoding.channels

    def untagged(self) -> "Source":
        """For an output that is a new recording, and should not pass for this one."""
        return replace(self, chunks=[], labels=Labels)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def ends_early(self, frames: int, missing_seconds: float) -> None:
        self.missing_seconds += missing_seconds
        self.warn(f"the file is truncated or damaged; it was read as far as it goes, {frames / self.rate:.2f} s")

    def blocks(self, frames: int = _BLOCK_FRAMES) -> Iterator[Array]:
        """All the audio, once, as finite floats. What it finds on the way is in the other fields when it ends."""
        seen = invalid = 0
        for block in self.decode(min(frames, max(_BLOCK_SAMPLES // self.channels, frames // 32))):
            if not self.encoding.subtype.startswith(("PCM", "FLAC", "ALAC")):
                bad = ~(np.abs(block) < MAX_AMPLITUDE)
                invalid += int(np.count_nonzero(bad))
                block[bad] = 0
            seen += len(block)
            yield block
        if not seen:
            raise DenoiseError("it holds no audio")
        if invalid:
            self.warn(f"{invalid} samples were NaN, infinite or out of range, and count as zero")


@dataclass(frozen=True)
class Track:
    """A source on its way to an output."""

    source: Source
    encoding: Encoding
    excerpt: bool = False  # only a span is written, so the source's times and its other streams do not apply

    @property
    def has_other_streams(self) -> bool:
        """Whether the source is of a kind that may hold more than sound, and is written whole."""
        container = FORMATS[self.source.encoding.container]
        return bool(self.source.path) and container.writer in ("tracks", "") and not self.excerpt
