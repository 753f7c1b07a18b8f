"""One track's way from its reader, through the engine, to its writers."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from ..arrays import Array
from ..audio.formats import Encoding
from ..audio.pcm import bits
from ..audio.source import Source
from ..plots import Spectrogram
from ..stream.chain import Blocks, Chain
from ..stream.options import Options
from .result import Result
from .triage import Triage

_SHARED_BLOCK = 1 << 18  # frames; threads hand the GIL over at every kernel, so longer blocks lose less


@dataclass(frozen=True)
class Sinks:
    """Where the blocks go; each may be left out."""

    output: Callable[[Array], None] | None = None
    residual: Callable[[Array], None] | None = None
    pictures: tuple[Spectrogram, ...] = ()  # before and after
    original: Callable[[Array], None] | None = None  # the input, for a preview
    encoding: Encoding | None = None  # the output's

    @property
    def full_scale(self) -> float | None:
        """The largest sample that the output can hold, if there is one."""
        if not self.encoding or self.encoding.holds_overs:
            return None
        return 1 - 2.0 ** (1 - (self.encoding.depth or bits(self.encoding.subtype)))

    def write(self, blocks: Blocks) -> None:
        before, after, output = blocks
        if self.output and len(output):
            self.output(output)
        if not len(before):
            return
        if self.original:
            self.original(before)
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
        chain, frames = Chain(source.rate, source.channels, options, sinks.full_scale), 0
        triage = Triage(source.rate, source.channels, options.depth)
        for done in _through(chain, blocks):
            sinks.write(done)
            triage.add(done.before, done.after)
            frames += len(done.after)
            advance(len(done.after) / source.frames if source.frames else 0)
    result.notes += chain.remarks
    triage.report(result)
    result.audio_seconds += frames / source.rate


def _through(chain: Chain, blocks: Iterator[Array]) -> Iterator[Blocks]:
    for block in blocks:
        yield chain.process(block)
        if chain.has_enough:
            break
    yield from chain.drain()
