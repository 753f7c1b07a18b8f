"""Matrix products in 16-bit integers, which processors do at twice the rate of float32.

Each row of inputs is scaled to a length of 2¹⁵, and each layer so that no column is longer than 2¹⁶.
By Cauchy and Schwarz no sum can then overflow 32 bits. The rounding lies about 70 dB down.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..arrays import Array, aligned, zeros
from .jit import FEATURES, WIDE_REGISTERS, shared_code, stage
from .linear import MATRIX
from .scalar import TINY, ZERO, Real, f32

# A tile of sums stays in registers: 27 of the 32 with AVX-512, and 9 of the 16 with AVX2.
_LANES, _TILE_ROWS = (16, 9) if WIDE_REGISTERS else (8, 3)
_VECTORS = 3
_PANEL = _VECTORS * _LANES
ROW_STEP, COLUMN_STEP = 9, 48  # a product covers whole multiples of these, on any processor
_ROW_LENGTH = f32(32000)


class Layer(NamedTuple):
    weights: Array  # panels of columns × pairs of inputs × the panel's columns × 2
    step: Real  # the weight that 1 stands for
    bias: Array  # one row


class Rows(NamedTuple):
    """Room for the inputs of a product."""

    whole: Array
    steps: Array  # for each row, the value that 1 stands for


def layer(weights: Array, bias: Array | None = None) -> Layer:
    """From outputs × inputs. Outputs of zero are added, up to a multiple of COLUMN_STEP."""
    extra = -len(weights) % COLUMN_STEP
    step = max(np.linalg.norm(weights, axis=1).max() / 64000, np.abs(weights).max() / 32000, TINY)
    whole = np.rint(np.pad(weights, ((0, extra), (0, 0))) / step)
    panels = whole.reshape(-1, _PANEL, weights.shape[1] // 2, 2).swapaxes(1, 2)
    biases = zeros(1, len(whole)) if bias is None else aligned(np.pad(bias, (0, extra))[None])
    return Layer(aligned(panels, np.int16), f32(step), biases)


def rows(count: int, length: int) -> Rows:
    return Rows(zeros(count, length, kind=np.int16), zeros(count))


@stage
def quantise(values: Array, length: int, into: Rows, row: int) -> Real:
    """Store the first `length` values as a row of inputs; return the sum of their squares."""
    energy, whole = ZERO, into.whole[row]
    for i in range(length):
        energy += values[i] * values[i]
    scale = _ROW_LENGTH / np.sqrt(energy + TINY)
    for i in range(length):
        whole[i] = np.int16(np.int32(np.rint(values[i] * scale)))
    into.steps[row] = np.sqrt(energy) / _ROW_LENGTH
    return energy


_INT32 = ir.IntType(32)
_PAIRS, _SUMS = ir.VectorType(ir.IntType(16), 2 * _LANES), ir.VectorType(_INT32, _LANES)
_FLOATS = ir.VectorType(ir.FloatType(), _LANES)


def _lanes(builder: Any, vector: Any, chosen: Iterable[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_SUMS, list(chosen)))


def _repeated(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, _LANES), ir.Undefined)
    return _lanes(builder, builder.insert_element(empty, value, _INT32(0)), [0] * _LANES)


def _pair_sums(builder: Any, a: Any, b: Any) -> Any:
    """Multiply, and add neighbouring products. On x86 this is one instruction, which older LLVMs do not find."""
    if "+avx2" in FEATURES:
        name = "llvm.x86.avx512.pmaddw.d.512" if WIDE_REGISTERS else "llvm.x86.avx2.pmadd.wd"
        kind = ir.FunctionType(_SUMS, [_PAIRS] * 2)
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [a, b])
    products = builder.mul(*(builder.sext(each, ir.VectorType(_INT32, 2 * _LANES)) for each in (a, b)))
    return builder.add(*(_lanes(builder, products, range(half, 2 * _LANES, 2)) for half in (0, 1)))


def _emit_product(builder: Any, left: Any, steps: Any, right: Any, step: Any, start: Any, out: Any) -> None:
    index = ir.IntType(64)

    def address(array: Any, kind: Any, *position: Any) -> Any:
        byte = builder.bitcast(array.data, cgutils.voidptr_t)
        for at, stride in zip(position, cgutils.unpack_tuple(builder, array.strides), strict=False):
            byte = builder.gep(byte, [builder.mul(at, stride)])
        return builder.bitcast(byte, kind.as_pointer())

    def load(pointer: Any, offset: Any) -> Any:
        return builder.load(builder.gep(pointer, [offset]), align=2)

    panels, depth = cgutils.unpack_tuple(builder, right.shape)[:2]
    one_start = builder.icmp_signed("==", builder.extract_value(start.shape, 0), index(1))
    with (
        cgutils.for_range(builder, panels) as panel,
        cgutils.for_range_slice(builder, index(0), builder.extract_value(out.shape, 0), index(_TILE_ROWS)) as (top, _),
    ):
        tile = [builder.add(top, index(r)) for r in range(_TILE_ROWS)]
        totals = [[cgutils.alloca_once_value(builder, _SUMS(None)) for _ in range(_VECTORS)] for _ in tile]
        with cgutils.for_range(builder, depth) as pair:
            first = address(right, _PAIRS, panel.index, pair.index)
            weights = [load(first, index(n)) for n in range(_VECTORS)]
            for row, line in zip(tile, totals, strict=True):
                inputs = builder.bitcast(_repeated(builder, load(address(left, _INT32, row), pair.index)), _PAIRS)
                for weight, total in zip(weights, line, strict=True):
                    builder.store(builder.add(builder.load(total), _pair_sums(builder, inputs, weight)), total)
        column = builder.mul(panel.index, index(_PANEL))
        for row, line in zip(tile, totals, strict=True):
            scale = _repeated(builder, builder.fmul(builder.load(address(steps, ir.FloatType(), row)), step))
            source = address(start, _FLOATS, builder.select(one_start, index(0), row), column)
            for n, total in enumerate(line):
                scaled = builder.fmul(builder.sitofp(builder.load(total), _FLOATS), scale, flags=["contract"])
                result = builder.fadd(scaled, load(source, index(n)), flags=["contract"])
                builder.store(result, builder.gep(address(out, _FLOATS, row, column), [index(n)]), align=4)


_ARGUMENTS = (
    types.Array(types.int16, 2, "C"),
    types.Array(types.float32, 1, "C"),
    types.Array(types.int16, 4, "C"),
    types.float32,
    MATRIX,
    MATRIX,
)
product = shared_code("denoise_product", _ARGUMENTS, _emit_product)
"""(whole, steps, weights, step, start, out): out = start + inputs @ weights. A `start` of one row serves every row.

Rows and columns past the end of `out` are written too, up to ROW_STEP and COLUMN_STEP.
"""
