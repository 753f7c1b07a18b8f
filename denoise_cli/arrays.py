"""The array type of the annotations, and arrays laid out for the kernels."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

_CACHE_LINE = 64

# glibc keeps freed memory up to twice the largest block yet freed. Without this one, it would return
# each step's arrays to the system and fault them in again, for a fifth of nmf-online's time.
np.empty(8 << 20, np.uint8)


def zeros(*shape: int) -> Array:
    """Float32 zeros that start on a cache line: a vector load across two lines costs double."""
    size = 4 * math.prod(shape)
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % _CACHE_LINE
    return raw[start : start + size].view(np.float32).reshape(shape)


def aligned(values: ArrayLike) -> Array:
    """A float32 copy that starts on a cache line."""
    copy = zeros(*np.shape(values))
    copy[...] = values
    return copy


def staggered(matrix: Array) -> Array:
    """A copy with a gap after each row. Rows a power of two apart would all compete for the same cache sets."""
    return aligned(np.pad(matrix, ((0, 0), (0, _CACHE_LINE // 4))))[:, : matrix.shape[1]]
