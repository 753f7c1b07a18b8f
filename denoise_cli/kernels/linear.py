"""The matrix product in float32, and small vector helpers.

BLAS costs too much per call on one frame, and rounds differently as the number of rows changes.
Here every output is summed in the same order, so results do not depend on the block size.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..arrays import Array
from .jit import WIDE_REGISTERS, shared_code, stage
from .scalar import ZERO, Real, float_bits

MATRIX = types.Array(types.float32, 2, "A")
# (rows, columns) of sums that stay in registers, best first. Narrow tiles finish off any shape.
_TILES = {
    4: (64, 48, 32, 16, 1) if WIDE_REGISTERS else (16, 1),
    1: (128, 80, 64, 16, 1) if WIDE_REGISTERS else (64, 16, 1),
}


def _emit_tile(builder: Any, matrices: Sequence[Any], row: Any, column: Any, rows: int, width: int) -> None:
    """Write the LLVM code for one tile; LLVM splits the vectors to fit the processor."""
    left, right, start, out = matrices
    lanes = min(width, 16)
    vector = ir.VectorType(ir.FloatType(), lanes)
    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{lanes}f32"
    )

    def address(matrix: Any, i: Any, j: Any, kind: Any = vector) -> Any:
        down, across = cgutils.unpack_tuple(builder, matrix.strides)
        offset = builder.add(builder.mul(i, down), builder.mul(j, across))
        byte = builder.gep(builder.bitcast(matrix.data, cgutils.voidptr_t), [offset])
        return builder.bitcast(byte, kind.as_pointer())

    def vectors(matrix: Any, i: Any) -> list[Any]:
        first = address(matrix, i, column)
        return [builder.gep(first, [row.type(n)]) for n in range(width // lanes)]

    indices = [builder.add(row, row.type(r)) for r in range(rows)]
    one_start = builder.icmp_signed("==", builder.extract_value(start.shape, 0), row.type(1))
    starts = [vectors(start, builder.select(one_start, row.type(0), i)) for i in indices]
    sums = [[cgutils.alloca_once_value(builder, builder.load(at, align=4)) for at in line] for line in starts]
    first_lane = ir.Constant(ir.VectorType(ir.IntType(32), lanes), None)
    with cgutils.for_range(builder, builder.extract_value(right.shape, 0)) as loop:
        weights = [builder.load(at, align=4) for at in vectors(right, loop.index)]
        for i, line in zip(indices, sums, strict=True):
            value = builder.load(address(left, i, loop.index, ir.FloatType()))
            lane = builder.insert_element(ir.Constant(vector, ir.Undefined), value, ir.IntType(32)(0))
            spread = builder.shuffle_vector(lane, lane, first_lane)
            for weight, running in zip(weights, line, strict=True):
                builder.store(builder.call(multiply_add, [spread, weight, builder.load(running)]), running)
    for i, line in zip(indices, sums, strict=True):
        for running, at in zip(line, vectors(out, i), strict=True):
            builder.store(builder.load(running), at, align=4)


def _emit_product(builder: Any, *matrices: Any) -> None:
    height, length = cgutils.unpack_tuple(builder, matrices[-1].shape)

    def cover(total: Any, begin: Any, size: int) -> Any:
        """Where whole steps of `size` from `begin` end."""
        return builder.sub(total, builder.srem(builder.sub(total, begin), total.type(size)))

    top = height.type(0)
    for rows, widths in _TILES.items():
        bottom, first = cover(height, top, rows), length.type(0)
        for width in widths:
            last = cover(length, first, width)
            with (
                cgutils.for_range_slice(builder, first, last, length.type(width)) as (column, _),
                cgutils.for_range_slice(builder, top, bottom, height.type(rows)) as (row, _),
            ):
                _emit_tile(builder, matrices, row, column, rows, width)
            first = last
        top = bottom


affine = shared_code("denoise_affine", [MATRIX] * 4, _emit_product)
"""(left, right, start, out): out = start + left @ right, in float32. A `start` of one row serves every row.

`left` may have any strides; the others need contiguous rows. `start` may be `out`.
"""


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
