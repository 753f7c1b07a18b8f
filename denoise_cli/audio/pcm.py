"""Little-endian samples to floats and back. libsndfile floors some formats and wraps others, so we round and clip."""

import io
from functools import cache

import numpy as np
import soundfile

from ..arrays import Array

WIDTHS = {"PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8, "ULAW": 1, "ALAW": 1}
FLOATING = {"FLOAT": "<f4", "DOUBLE": "<f8"}
_BITS = {"U8": 8, "S8": 8, "20": 20, "24": 24, "32": 32}


def bits(subtype: str) -> int:
    family, _, size = subtype.partition("_")
    return 16 if family in ("G721", "G723") else _BITS.get(size, 16)  # their numbers are bitrates


def float_type(subtype: str) -> str:
    """The smallest float that holds every value exactly."""
    return "float64" if subtype == "DOUBLE" or bits(subtype) > 24 else "float32"


@cache
def _companding(subtype: str) -> tuple[Array, Array]:
    """The value of each code, and the code of each 16-bit value."""
    layout = {"samplerate": 8000, "subtype": subtype, "format": "RAW"}
    values = soundfile.read(io.BytesIO(bytes(range(256))), channels=1, dtype="float32", **layout)[0]
    codes = io.BytesIO()
    soundfile.write(codes, np.arange(-32768, 32768).clip(-32767).astype(np.int16), **layout)
    return values, np.frombuffer(codes.getvalue(), np.uint8)


def decode(content: bytes, subtype: str) -> Array:
    if subtype in FLOATING:
        return np.frombuffer(content, FLOATING[subtype]).copy()
    raw = np.frombuffer(content, np.uint8)
    if subtype in ("ULAW", "ALAW"):
        return _companding(subtype)[0][raw]
    if subtype == "PCM_U8":
        whole = raw.astype(np.int16) - 128
    elif subtype == "PCM_24":
        # Each sample is read with the byte before it, which the shift drops.
        whole = np.ndarray(len(raw) // 3, "<i4", b"\0" + content, strides=3) >> 8
    else:
        whole = raw.view(f"<i{WIDTHS[subtype]}")
    samples = whole.astype(float_type(subtype))
    samples *= 2.0 ** (1 - bits(subtype))
    return samples


def quantise(samples: Array, subtype: str, depth: int = 0) -> tuple[Array, int]:
    """Whole numbers that use the subtype's top `depth` bits, or all, and how many had to be clipped."""
    depth = depth or bits(subtype)
    full = 1 << (depth - 1)
    scaled = np.multiply(samples, full, dtype=np.result_type(samples, float_type(subtype)), order="C")
    np.rint(scaled, out=scaled)
    clipped = 0
    if scaled.size and (scaled.min() < -full or scaled.max() > full - 1):
        clipped = int(np.count_nonzero((scaled < -full) | (scaled > full - 1)))
        np.clip(scaled, -full, full - 1, out=scaled)
    whole = scaled.astype("<i2" if bits(subtype) <= 16 else "<i4")
    return whole << (bits(subtype) - depth) if depth < bits(subtype) else whole, clipped


def left_aligned(samples: Array, subtype: str, depth: int) -> tuple[Array, int]:
    """As `quantise`, but at the full scale of 16 or 32 bits, which is how encoders take samples."""
    whole, clipped = quantise(samples, subtype, depth)
    whole <<= 8 * whole.itemsize - bits(subtype)
    return whole.clip(-32767) if subtype in ("ULAW", "ALAW") else whole, clipped


def encode(samples: Array, subtype: str, depth: int = 0) -> tuple[bytes, int]:
    if subtype in FLOATING:
        return samples.astype(FLOATING[subtype]).tobytes(), 0
    whole, clipped = quantise(samples, subtype, depth)
    if subtype in ("ULAW", "ALAW"):
        whole = _companding(subtype)[1][whole.astype(np.int32) + 32768]
    elif subtype == "PCM_U8":
        whole = (whole + 128).astype(np.uint8)
    elif subtype == "PCM_24":
        whole = np.ndarray(whole.size, "V3", whole, strides=4)
    return whole.tobytes(), clipped
