"""Checking the arrays that a caller gives us."""

from os import PathLike, fspath

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, highest
from .errors import DenoiseError, UsageError
from .limits import MAX_AMPLITUDE, MAX_CHANNELS

_ONE_AT_A_TIME = "denoise each alone, as in [enhance(clip, rate) for clip in clips]"


def _array(audio: ArrayLike) -> Array:
    if isinstance(audio, str | PathLike):
        raise UsageError(
            f"expected samples, not a path; read them with soundfile.read({fspath(audio)!r}), or use enhance_file"
        )
    if isinstance(audio, list | tuple) and audio and np.ndim(audio[0]) and np.size(audio[0]) > MAX_CHANNELS:
        raise UsageError(f"this looks like a list of clips; {_ONE_AT_A_TIME}")
    return np.asarray(audio)


def checked(audio: ArrayLike) -> Array:
    samples = _array(audio)
    if samples.dtype.kind != "f":
        raise UsageError(f"samples must be floats, not {samples.dtype}; divide integer PCM by its full scale")
    if samples.ndim not in (1, 2):
        raise UsageError(f"expected the shape (samples,) or (samples, channels), not {samples.shape}")
    if samples.size and not highest(samples) < MAX_AMPLITUDE:
        raise DenoiseError(f"samples must be finite and within ±{MAX_AMPLITUDE:g}")
    return samples


def block_of(audio: ArrayLike, channels: int) -> Array:
    """A block of a stream as (samples, channels)."""
    given = checked(audio)
    samples = given[:, None] if given.ndim == 1 else given
    if samples.shape[1] != channels:
        raise UsageError(f"expected the shape (samples, {channels}), not {given.shape}")
    return samples


def columns(audio: ArrayLike) -> Array:
    """A whole recording as (samples, channels)."""
    samples = _array(audio)
    if samples.ndim == 1:
        return samples[:, None]
    if samples.ndim == 3:
        raise UsageError(f"the shape {samples.shape} looks like a batch of clips; {_ONE_AT_A_TIME}")
    if samples.ndim != 2:
        raise UsageError(f"expected the shape (samples,) or (samples, channels), not {samples.shape}")
    length, channels = samples.shape
    if channels > MAX_CHANNELS or channels > max(length, 32):
        if length <= 2:
            raise UsageError(f"the shape {samples.shape} looks like (channels, samples); pass audio.T")
        raise UsageError(
            f"the shape {samples.shape} looks like {length} clips; {_ONE_AT_A_TIME}. "
            "If they are the channels of one recording, give them as (samples, channels)"
        )
    return samples
