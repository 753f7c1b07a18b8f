"""The matrix product in float32, and small vector helpers.

BLAS costs too much per call on one frame, and rounds differently as the number of rows changes.
Here every output is summed in the same order, so results do not depend on the block size.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from ..arrays import Array
from .emitting import FLOAT, MATRIX, address, call, folded, repeated
from .jit import WIDE_REGISTERS, shared_code, stage
from .scalar import ZERO, Real, float_bits

# (rows, columns) of sums that stay in registers, best first. Narrow tiles finish off any shape.
_TILES = {
    4: (64, 48, 32, 16, 1) if WIDE_REGISTERS else (16, 1),
    1: (128, 80, 64, 16, 1) if WIDE_REGISTERS else (64, 16, 1),
}
_DOT_LANES = 16 if WIDE_REGISTERS else 8
_DOT_TILES = {3: (4, 1), 1: (8, 1)}


def _add_product(builder: Any, a: Any, b: Any, running: Any) -> None:
    builder.store(call(builder, f"llvm.fmuladd.v{a.type.count}f32", a.type, a, b, builder.load(running)), running)


def _emit_tile(builder: Any, matrices: Sequence[Any], row: Any, column: Any, rows: int, width: int) -> None:
    """Write the LLVM code for one tile; LLVM splits the vectors to fit the processor."""
    left, right, start, out = matrices
    lanes = min(width, 16)
    vector = ir.VectorType(FLOAT, lanes)

    def vectors(matrix: Any, i: Any) -> list[Any]:
        first = address(builder, matrix, vector, i, column)
        return [builder.gep(first, [row.type(n)]) for n in range(width // lanes)]

    indices = [builder.add(row, row.type(r)) for r in range(rows)]
    one_start = builder.icmp_signed("==", builder.extract_value(start.shape, 0), row.type(1))
    starts = [vectors(start, builder.select(one_start, row.type(0), i)) for i in indices]
    sums = [[cgutils.alloca_once_value(builder, builder.load(at, align=4)) for at in line] for line in starts]
    with cgutils.for_range(builder, builder.extract_value(right.shape, 0)) as loop:
        weights = [builder.load(at, align=4) for at in vectors(right, loop.index)]
        for i, line in zip(indices, sums, strict=True):
            spread = repeated(builder, builder.load(address(builder, left, FLOAT, i, loop.index)), lanes)
            for weight, running in zip(weights, line, strict=True):
                _add_product(builder, spread, weight, running)
    for i, line in zip(indices, sums, strict=True):
        for running, at in zip(line, vectors(out, i), strict=True):
            builder.store(builder.load(running), at, align=4)


def _emit_dot_tile(builder: Any, matrices: Sequence[Any], row: Any, column: Any, rows: int, width: int) -> None:
    left, right, out = matrices
    vector, length = ir.VectorType(FLOAT, _DOT_LANES), builder.extract_value(right.shape, 1)
    # From the last row of `right` to the first: after `affine` has read it, its end is still in the cache.
    column = builder.sub(builder.sub(builder.extract_value(out.shape, 1), column), column.type(width))
    lines, others = (
        [builder.add(at, at.type(n)) for n in range(count)] for at, count in ((row, rows), (column, width))
    )
    sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in others] for _ in lines]
    whole = builder.and_(length, length.type(-_DOT_LANES))
    with cgutils.for_range_slice(builder, length.type(0), whole, length.type(_DOT_LANES)) as (k, _):
        values = [builder.load(address(builder, left, vector, i, k), align=4) for i in lines]
        for n, j in enumerate(others):
            weight = builder.load(address(builder, right, vector, j, k), align=4)
            for value, line in zip(values, sums, strict=True):
                _add_product(builder, value, weight, line[n])
    for i, line in zip(lines, sums, strict=True):
        totals = folded(builder, [builder.load(running) for running in line], builder.fadd)
        builder.store(totals, address(builder, out, totals.type, i, column), align=4)


def _emit_tiles(tiles: Mapping[int, Sequence[int]], emit: Callable[..., None], builder: Any, *matrices: Any) -> None:
    height, length = cgutils.unpack_tuple(builder, matrices[-1].shape)

    def cover(total: Any, begin: Any, size: int) -> Any:
        """Where whole steps of `size` from `begin` end."""
        return builder.sub(total, builder.srem(builder.sub(total, begin), total.type(size)))

    top = height.type(0)
    for rows, widths in tiles.items():
        bottom, first = cover(height, top, rows), length.type(0)
        for width in widths:
            last = cover(length, first, width)
            with (
                cgutils.for_range_slice(builder, first, last, length.type(width)) as (column, _),
                cgutils.for_range_slice(builder, top, bottom, height.type(rows)) as (row, _),
            ):
                emit(builder, matrices, row, column, rows, width)
            first = last
        top = bottom


affine = shared_code("denoise_affine", [MATRIX] * 4, partial(_emit_tiles, _TILES, _emit_tile))
"""(left, right, start, out): out = start + left @ right, in float32. A `start` of one row serves every row.

`left` may have any strides; the others need contiguous rows. `start` may be `out`.
"""
_whole_dots = shared_code("denoise_dots", [MATRIX] * 3, partial(_emit_tiles, _DOT_TILES, _emit_dot_tile))


@stage
def dots(left: Array, right: Array, out: Array) -> None:
    """out = left @ right.T, for contiguous rows. A transposed copy would crowd `right` out of the cache."""
    _whole_dots(left, right, out)
    for k in range(right.shape[1] // _DOT_LANES * _DOT_LANES, right.shape[1]):
        for i in range(len(out)):
            for j in range(len(right)):
                out[i, j] += left[i, k] * right[j, k]


@stage
def total(values: Array) -> Real:
    result = ZERO
    for i in range(len(values)):
        result += values[i]
    return result


@stage
def copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@stage
def dot(a: Array, b: Array) -> Real:
    result = ZERO
    for i in range(len(a)):
        result += a[i] * b[i]
    return result


@stage
def index_of_largest(values: Array) -> int:
    """For values that are not negative. Their bits order as they do, and integer maxima vectorise."""
    best = np.int64(0)
    for i in range(len(values)):
        best = max(best, np.int64(float_bits(values[i])) << 32 | i)
    return int(best & 0xFFFFFFFF)
