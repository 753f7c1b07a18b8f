"""The one way to write a recording."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..arrays import Array
from ..errors import UsageError
from . import pcm
from .formats import Encoding
from .reader import STANDARD_STREAM
from .safe_write import whole_file
from .sndfile_writer import sndfile_writer
from .source import Source
from .wav_writer import raw_writer, wav_writer

_TIMED_CHUNKS = (b"bext", b"iXML", b"cue ")


@contextmanager
def create_audio(
    path: Path, encoding: Encoding, source: Source, overwrite: bool, sources: Iterable[Path] = ()
) -> Iterator[Callable[[Array], None]]:
    """A function that writes blocks to a file or `-`, with the source's metadata. Losses join its warnings."""
    piped, clipped = path == STANDARD_STREAM, 0
    plain = encoding.container in ("WAV", "RF64", "RAW") and encoding.subtype in pcm.WIDTHS and encoding.endian != "BIG"
    if piped and not plain:
        raise UsageError("standard output takes only uncompressed WAV or raw PCM; name a file with -o")
    # A buffer of our own: what a failed write leaves in that of sys.stdout would fail again at exit.
    with (
        open(sys.stdout.fileno(), "wb", closefd=False) if piped else whole_file(path, overwrite, sources) as file,
        ExitStack() as stack,
    ):
        if encoding.container == "RAW":
            encode = stack.enter_context(raw_writer(file, encoding))
        elif plain:
            encode = stack.enter_context(wav_writer(file, encoding, source, piped))
        else:
            encode = stack.enter_context(sndfile_writer(file, encoding, source, str(path.parent)))

        def write(samples: Array) -> None:
            nonlocal clipped
            clipped += encode(samples)

        yield write
    if clipped:
        source.warnings.append(f"{clipped} samples were clipped in {path}; a WAV with --subtype FLOAT keeps them")
    if encoding.container not in ("WAV", "RF64") and any(chunk.name in _TIMED_CHUNKS for chunk in source.chunks):
        source.warnings.append(f"{path} cannot hold the WAV's timecode, iXML or markers")
