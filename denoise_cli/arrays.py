"""The array type of the annotations, arrays laid out for the kernels, and streams of rows."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]

_CACHE_LINE = 64

# glibc keeps freed memory up to twice the largest block yet freed. Without this one, it would return
# each step's arrays to the system and fault them in again, for a fifth of nmf-online's time.
np.empty(8 << 20, np.uint8)


def zeros(*shape: int, kind: DTypeLike = np.float32) -> Array:
    """Zeros that start on a cache line: a vector load across two lines costs double."""
    size = np.dtype(kind).itemsize * math.prod(shape)
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % _CACHE_LINE
    return raw[start : start + size].view(kind).reshape(shape)


def aligned(values: ArrayLike, kind: DTypeLike = np.float32) -> Array:
    """A copy that starts on a cache line."""
    copy = zeros(*np.shape(values), kind=kind)
    copy[...] = values
    return copy


def staggered(matrix: Array) -> Array:
    """A copy with a gap after each row. Rows a power of two apart would all compete for the same cache sets."""
    return aligned(np.pad(matrix, ((0, 0), (0, _CACHE_LINE // 4))))[:, : matrix.shape[1]]


def check_shape(array: Array, *shape: int) -> None:
    """Kernels check no index, so an array that was sized elsewhere is checked before one gets it."""
    if array.shape != shape:
        raise ValueError(f"a kernel needs the shape {shape}, and would overrun one of {array.shape}")


def highest(samples: Array) -> float:
    """The largest size, or NaN. On a live stream's short blocks, `argmax` takes a quarter of the time of `max`."""
    return float(max(samples.item(samples.argmax()), -samples.item(samples.argmin())))


def joined(parts: Sequence[Array]) -> Array:
    """One after another; a single part is not copied."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class LeadIn:
    """The first `count` rows of a stream, which nobody wants, however the stream is cut."""

    def __init__(self, count: int = 0) -> None:
        self.count = count
        """How many are still to come."""

    def dropped_from(self, rows: Array) -> Array:
        if not self.count:
            return rows
        dropped = min(self.count, len(rows))
        self.count -= dropped
        return rows[dropped:]


class Backlog:
    """Rows that wait their turn, first in, first out. `none` has no rows, and gives an empty take its shape."""

    def __init__(self, none: Array) -> None:
        self._none, self._parts, self._count = none, deque[Array](), 0

    def __len__(self) -> int:
        return self._count

    def add(self, rows: Array) -> None:
        """The rows are not copied, so they must not change while they wait."""
        if len(rows):
            self._parts.append(rows)
            self._count += len(rows)

    def first(self) -> Array:
        """The oldest row, or no rows; it stays."""
        return self._parts[0][:1] if self._parts else self._none

    def take(self, count: int) -> Array:
        """The oldest rows, or as many as there are."""
        return joined(self.take_parts(count) or [self._none])

    def take_parts(self, count: int) -> list[Array]:
        """The same rows, not yet joined."""
        taken, count = [], min(count, self._count)
        self._count -= count
        while count:
            part = self._parts.popleft()
            if len(part) > count:
                self._parts.appendleft(part[count:])
            taken.append(part[:count])
            count -= len(taken[-1])
        return taken
