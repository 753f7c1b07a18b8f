"""File extensions, and the encoding that an output gets. Names are libsndfile's."""

from dataclasses import dataclass

import soundfile

from ..errors import DenoiseError, UsageError, unknown

# extension: (container, the codec that the extension implies)
WRITABLE: dict[str, tuple[str, str | None]] = {
    **dict.fromkeys(("wav", "wave", "bwf"), ("WAV", None)),
    **dict.fromkeys(("aif", "aiff", "aifc"), ("AIFF", None)),
    **dict.fromkeys(("ogg", "oga"), ("OGG", "VORBIS")),
    "rf64": ("RF64", None),
    "w64": ("W64", None),
    "flac": ("FLAC", None),
    "caf": ("CAF", None),
    "au": ("AU", None),
    "opus": ("OGG", "OPUS"),
    "mp3": ("MP3", "MPEG_LAYER_III"),
}
_READ_ONLY = "m4a m4b aac mp4 m4v mov 3gp webm mkv mka wma wmv asf avi flv mpg mpeg mts m2ts ogv mp2 ac3 amr wv ape sph"
AUDIO_EXTENSIONS = frozenset(WRITABLE) | frozenset(_READ_ONLY.split())
RAW_EXTENSIONS = frozenset(("raw", "pcm"))

LOSSY = ("MPEG_LAYER_III", "VORBIS", "OPUS")
_OPUS_RATES = (8000, 12000, 16000, 24000, 48000)
_MP3_RATES = (*_OPUS_RATES, 11025, 22050, 32000, 44100)
_KBPS_PER_CHANNEL = 128  # for a source that has no bitrate of its own


@dataclass(frozen=True)
class Encoding:
    rate: int
    channels: int
    container: str
    subtype: str
    kbps: float | None = None  # of a lossy codec
    endian: str = "FILE"

    @property
    def holds_overs(self) -> bool:
        """Whether samples past full scale survive. Those of a lossy codec are clipped by most players."""
        return self.subtype in ("FLOAT", "DOUBLE")


def checked_extension(name: str) -> str:
    extension = name.lower().lstrip(".")
    if extension not in WRITABLE:
        raise unknown("output format", name, WRITABLE)
    return extension


def checked_subtype(name: str) -> str:
    if name.upper() not in soundfile.available_subtypes():
        raise unknown("subtype", name, soundfile.available_subtypes())
    return name.upper()


def output_encoding(source: Encoding, extension: str | None, subtype: str | None, kbps: float | None) -> Encoding:
    """The source's own encoding, changed as little as what was asked for allows."""
    own = source.container if source.container in {"RAW", *dict(WRITABLE.values())} else "WAV"
    container, codec = WRITABLE[extension] if extension else (own, source.subtype if own == "OGG" else None)
    codec = "MPEG_LAYER_III" if container == "MP3" else codec
    if subtype and not soundfile.check_format(container, subtype):
        raise DenoiseError(
            f"{container} cannot hold {subtype}; it takes {', '.join(soundfile.available_subtypes(container))}"
        )
    subtype = subtype or codec or _nearest_subtype(source.subtype, container)
    rates = {"OPUS": _OPUS_RATES, "MPEG_LAYER_III": _MP3_RATES}.get(subtype)
    if rates and source.rate not in rates:
        raise DenoiseError(f"{codec or subtype} cannot hold audio at {source.rate} Hz; use --format flac")
    if source.channels > {"MP3": 2, "FLAC": 8}.get(container, source.channels):
        raise DenoiseError(f"{container} cannot hold {source.channels} channels; use --format wav")
    if kbps and subtype not in LOSSY:
        raise UsageError(f"--bitrate is for MP3, Ogg and Opus output, not {container}")
    kbps = (kbps or source.kbps or _KBPS_PER_CHANNEL * source.channels) if subtype in LOSSY else None
    same = (container, subtype) == (source.container, source.subtype)
    return Encoding(source.rate, source.channels, container, subtype, kbps, source.endian if same else "FILE")


def _nearest_subtype(subtype: str, container: str) -> str:
    if subtype in ("PCM_U8", "PCM_S8"):
        choices = [subtype, "PCM_U8", "PCM_S8"]
    elif subtype in ("PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ALAC_20", "ALAC_24", "ALAC_32"):
        choices = [subtype, "PCM_24"]
    else:
        choices = [] if subtype.startswith("MPEG") else [subtype]
    return next(choice for choice in [*choices, "PCM_16"] if soundfile.check_format(container, choice))
