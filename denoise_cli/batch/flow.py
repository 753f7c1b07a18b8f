"""One track's way from its reader, through the engine, to its writers."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from ..arrays import Array
from ..audio.source import Source
from ..plots import Spectrogram
from ..stream.enhancer import Chain
from ..stream.options import Options
from .result import Result

_SHARED_BLOCK = 1 << 18  # frames; threads hand the GIL over at every kernel, so longer blocks lose less


@dataclass(frozen=True)
class Sinks:
    """Where the blocks go; each may be left out."""

    output: Callable[[Array], None] | None = None
    residual: Callable[[Array], None] | None = None
    pictures: tuple[Spectrogram, ...] = ()  # before and after

    def write(self, before: Array, after: Array) -> None:
        if self.output:
            self.output(after)
        if self.residual:
            self.residual(before - after)
        for picture, block in zip(self.pictures, (before, after), strict=False):
            picture.add(block)


def denoise_track(
    source: Source,
    options: Options,
    sinks: Sinks,
    result: Result,
    threads: int,
    alone: bool,
    advance: Callable[[float], object],
) -> None:
    """`alone` says that no other job runs in this process. `advance` hears each further share that is done."""
    threads = threads if source.frames else 1  # a pipe's reader must not wait for work in the background
    blocks = source.blocks() if alone and threads == 1 else source.blocks(_SHARED_BLOCK)
    with ThreadPoolExecutor(threads) as pool:
        if threads > 1:
            options = replace(options, spread=pool.map, ahead=threads)
        chain, frames = Chain(source.rate, source.channels, options), 0
        for before, after in _through(chain, blocks):
            sinks.write(before, after)
            frames += len(after)
            advance(len(after) / source.frames if source.frames else 0)
    result.notes += dict.fromkeys(chain.remarks)
    result.audio_seconds += frames / source.rate


def _through(chain: Chain, blocks: Iterator[Array]) -> Iterator[tuple[Array, Array]]:
    yield from map(chain.process, blocks)
    yield chain.flush()
