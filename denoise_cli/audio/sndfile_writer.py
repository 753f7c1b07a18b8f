"""Writing through libsndfile: every encoding but uncompressed WAV."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import IO, Any

import numpy as np
import soundfile

from ..arrays import Array
from ..errors import DenoiseError
from . import mp3, pcm, xiph
from .chunks import append_chunks
from .formats import LOSSY, Encoding
from .source import Source

_STEP = 1 << 16  # one very long Vorbis write crashes the process


class _Watched:
    """A file that remembers its first error. libsndfile drops some, and calls the rest "System error"."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.error: BaseException | None = None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._file, name)

        def call(*arguments: Any) -> Any:
            try:
                return method(*arguments)
            except BaseException as error:  # none can pass through C; check() raises it again
                self.error = self.error or error
                return len(arguments[0]) if name == "write" else 0

        return call

    def check(self) -> None:
        if self.error:
            raise self.error


@cache
def _vorbis_kbps(rate: int, channels: int, level: float) -> float:
    """Vorbis takes a quality; its header tells the bitrate that this aims at."""
    encoded = io.BytesIO()
    soundfile.write(encoded, np.zeros((1, channels)), rate, format="OGG", compression_level=level)
    return xiph.nominal_kbps(xiph.header_packets(xiph.pages(encoded))[0])


def _compression(e: Encoding) -> dict[str, Any]:
    if e.kbps is None:
        return {}
    if e.subtype == "OPUS":  # libsndfile spans 256 to 6 kbit/s a channel
        return {"compression_level": float(np.clip((256 - e.kbps / e.channels) / 250, 0, 1))}
    if e.subtype == "VORBIS":
        levels = (tenths / 10 for tenths in range(10, 0, -1))
        return {"compression_level": next((x for x in levels if _vorbis_kbps(e.rate, e.channels, x) >= e.kbps), 0.0)}
    return {"compression_level": mp3.compression_level(e.rate, e.kbps), "bitrate_mode": "CONSTANT"}


@contextmanager
def _encoder(file: IO[bytes], e: Encoding, tags: dict[str, str]) -> Iterator[Callable[[Array], int]]:
    watched = _Watched(file)
    order = np.argsort(xiph.wav_order(e.channels)) if e.container == "OGG" else slice(None)

    def write(samples: Array) -> int:
        clipped = 0
        if e.subtype not in (*pcm.FLOATING, *LOSSY):
            samples, clipped = pcm.quantise(samples, e.subtype)
            samples <<= 8 * samples.itemsize - pcm.bits(e.subtype)
            if e.subtype in ("ULAW", "ALAW"):
                samples = samples.clip(-32767)
        for at in range(0, len(samples), _STEP):
            sound.write(samples[at : at + _STEP, order])
        watched.check()
        return clipped

    try:
        with soundfile.SoundFile(
            watched, "w", e.rate, e.channels, e.subtype, e.endian, e.container, **_compression(e)
        ) as sound:
            for name, text in tags.items():
                with suppress(soundfile.LibsndfileError):  # W64 and AU have no tags
                    setattr(sound, name, text)
            yield write
    except soundfile.LibsndfileError as error:
        watched.check()
        raise DenoiseError(f"cannot write it as {e.container} {e.subtype}: {error.error_string}") from None
    watched.check()


@contextmanager
def sndfile_writer(
    file: IO[bytes], e: Encoding, source: Source, folder: str | None
) -> Iterator[Callable[[Array], int]]:
    """Metadata goes over verbatim into its own container, and as text tags into another."""
    old = source.encoding
    same = old.container == e.container and (e.container != "OGG" or old.subtype == e.subtype)
    verbatim = source.chunks if same else []
    tags = {} if verbatim or e.container == "MP3" else source.tags
    if e.container not in ("MP3", "FLAC", "OGG") or not (verbatim or e.container == "MP3"):
        with _encoder(file, e, tags) as write:
            yield write
        if e.container == "AIFF" or verbatim:
            append_chunks(file, verbatim, ">" if e.container == "AIFF" else "<")
        return
    with tempfile.TemporaryFile(dir=folder) as encoded:
        with _encoder(encoded, e, tags) as write:
            yield write
        if e.container == "FLAC":
            xiph.copy_flac(encoded, verbatim, file)
        elif e.container == "OGG":
            xiph.copy_ogg(encoded, verbatim[0].content, file)
        else:
            around = dict(verbatim)
            file.write(around.get(b"head") or (b"" if same else mp3.id3_tag(source.tags)))
            encoded.seek(0)
            shutil.copyfileobj(encoded, file)
            file.write(around.get(b"tail", b""))
