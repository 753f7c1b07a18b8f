"""An open recording, whatever decodes it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Array
from ..errors import DenoiseError
from ..limits import MAX_AMPLITUDE, check_layout
from .chunks import Chunk
from .formats import Encoding
from .pcm import FLOATING

_BLOCK_FRAMES, _BLOCK_SAMPLES = 1 << 16, 1 << 19


@dataclass
class Source:
    encoding: Encoding
    decode: Callable[[int], Iterator[Array]]  # blocks of up to that many frames, (frames, channels)
    frames: int | None = None  # an estimate; only decoding gives the true count
    tags: dict[str, str] = field(default_factory=dict)  # the common text tags, for another container
    chunks: list[Chunk] = field(default_factory=list)  # all metadata, verbatim, for the same container
    wav_format: bytes = b""  # a WAV's fmt chunk, which holds the channel layout
    warnings: list[str] = field(default_factory=list)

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
        return replace(self, chunks=[], tags={})

    def blocks(self, frames: int = _BLOCK_FRAMES) -> Iterator[Array]:
        """All the audio, once, as finite floats. `warnings` and `chunks` are complete when it ends."""
        seen = invalid = 0
        for block in self.decode(min(frames, max(_BLOCK_SAMPLES // self.channels, frames // 32))):
            if self.encoding.subtype in FLOATING:
                bad = ~(np.abs(block) < MAX_AMPLITUDE)
                invalid += int(np.count_nonzero(bad))
                block[bad] = 0
            seen += len(block)
            yield block
        if not seen:
            raise DenoiseError("it holds no audio")
        if invalid:
            self.warnings.append(f"{invalid} samples were NaN, infinite or out of range, and count as zero")

    def excerpt(self, start: int = 0, end: float = np.inf) -> Array:
        """The frames from `start` up to `end`, or as far as there are any."""
        parts, position = [], 0
        for block in self.blocks():
            parts.append(block[max(start - position, 0) : int(min(end - position, len(block)))].copy())
            position += len(block)
            if position >= end:
                break
        return np.concatenate(parts)


def truncated(frames: int, rate: int) -> str:
    return f"the file is truncated or damaged; it was read as far as it goes, {frames / rate:.2f} s"
