"""The one way to open a recording. Its content decides how it is decoded, never its name."""

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..errors import DenoiseError, about
from .ffmpeg_reader import ffmpeg_source
from .formats import Encoding
from .sndfile_reader import NotForSndfile, sndfile_source
from .source import Source
from .wav_reader import is_wav, raw_source, read_header, read_trailer, wav_source

STANDARD_STREAM = Path("-")


@contextmanager
def open_audio(path: Path, raw: Encoding | None = None) -> Iterator[Source]:
    """Open a file or `-`. An error while it is open is reported under its name."""
    with about("standard input" if path == STANDARD_STREAM else path), ExitStack() as stack:
        piped = path == STANDARD_STREAM
        file = stack.enter_context(open(sys.stdin.fileno() if piped else path, "rb", closefd=not piped))
        yield raw_source(file, raw) if raw else _decoder(file, path, stack)


def _decoder(file: io.BufferedReader, path: Path, stack: ExitStack) -> Source:
    status = os.fstat(file.fileno())
    size = status.st_size if stat.S_ISREG(status.st_mode) and path != STANDARD_STREAM else None
    if not (start := file.read(12)):
        raise DenoiseError("it is empty")
    header = read_header(file, start) if is_wav(start) else None
    if header and header.encoding:
        return wav_source(file, header, size)
    if size is None:
        raise DenoiseError("a pipe must carry uncompressed WAV (ffmpeg -f wav -), or raw PCM with --raw")
    if header:
        file.seek(min(header.size, size), 1)
        if read_trailer(file, header):
            raise DenoiseError("its compressed WAV header was never finished; repair it with ffmpeg -ignore_length 1")
    try:
        source = sndfile_source(file, size, stack)
    except NotForSndfile as refusal:
        return ffmpeg_source(path, refusal, stack)
    if header and source.encoding.container == "WAV":
        source.chunks = header.chunks
    return source
